#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "core/table/blocks.h"
#include "core/table/cell_text.h"
#include "core/table/date_parts.h"
#include "core/table/date_text.h"
#include "core/table/table.h"

namespace rbm {

inline constexpr size_t kMaxCategories = 10'000;
// The category that stands for all of a column's rare values.
inline constexpr std::string_view kPoolLabel = "(other)";

// One column of the table that a model was trained on, and how its cells become units.
struct Column {
  std::string name{};
  ColumnType type = ColumnType::kBinary;
  // One unit for each.
  std::vector<std::string> categories{};
  // A Gaussian unit's value is (cell - mean) / deviation.
  double mean = 0;
  double deviation = 1;

  // If it is not 0, the last category stands for so many rare values, and for all unseen ones.
  uint64_t pooled_values = 0;
  // How a binary column writes 0 and 1. Empty if its results are probabilities.
  std::vector<std::string> words{};
  // Of a numeric column, or of a date column's moments. One unit for each.
  NumberLevels levels{};
  DateStyle date_style{};
  Calendar calendar{};
  // For clients: the name of its type in the frame that it came from, if any.
  std::string frame_type{};
  // Of the words such as NA, those that are values in a categorical column, and those that stood
  // for missing cells in its training rows. All others are missing cells too.
  std::vector<std::string> not_missing{};
  std::vector<std::string> missing_words{};
  // What its numbers are written with, if they are amounts of money or percentages.
  NumberSign sign{};

  size_t units() const;
  // Whether its results cannot be floats: it has labels, dates or signs, or digits that a float
  // lacks.
  bool needs_text() const;
  bool operator==(const Column&) const = default;
};

// What a model expects of its rows.
struct Columns {
  // All have names or none has. Empty stands for one unnamed binary column for each unit.
  std::vector<Column> list{};
  // A cell of a binary column, divided by it, is the chance that its unit is on.
  float scale = 1;
  ImageShape image{};
  // The cells that sparse rows do not list are missing, not zero.
  bool absent_is_missing = false;
  // Whether LIBSVM files count the columns from 0. Unset if it was not trained on one.
  std::optional<bool> zero_based{};
  // Other ways to write a missing cell, such as -999.
  std::vector<std::string> missing_markers{};
  // In order. Their units are those of binary columns.
  std::vector<Block> blocks{};
  // The chance that a row breaks a given block.
  float slip_chance = 0;
  // If the columns are the items of a long table of ratings: the names of that table's columns of
  // people, items and perhaps ratings. They are empty texts if it had no names.
  std::vector<std::string> rating_columns{};

  // What stands in the cells that sparse rows do not list.
  float absent() const { return absent_is_missing ? NAN : 0; }

  bool named() const { return !list.empty() && !list[0].name.empty(); }
  // Whether all that give units are binary.
  bool binary() const;
  // Whether any column needs text, and whether any has words for 0 and 1 that are no numbers.
  bool needs_text() const;
  bool has_words() const;
  // Those that give units, in a model with this many.
  std::vector<Column> Used(size_t units) const;
  size_t UsedCount(size_t units) const;
  std::vector<std::string> UsedNames() const;

  // Calls `visit(column, its place among those that give units, its first unit)`.
  template <typename Visit>
  void ForEachUsed(size_t units, Visit visit) const {
    const Column binary;
    for (size_t unit = 0; unit < units && list.empty(); ++unit) visit(binary, unit, unit);
    size_t used = 0;
    size_t unit = 0;
    for (const Column& column : list) {
      if (column.units() != 0) visit(column, used++, std::exchange(unit, unit + column.units()));
    }
  }

  bool operator==(const Columns&) const = default;
};

// Throws if a model cannot have so many visible units, or so much text in names and categories.
void CheckColumnsFit(size_t units, size_t text_bytes);

// Throws if the columns cannot describe a table. `units` counts only if the list is empty.
void CheckColumns(const Columns& columns, size_t units);

// Throws if the options would change columns that a model has already.
void CheckSameColumns(const ColumnOptions& options, const Columns& columns);

}  // namespace rbm
