#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "core/table/table.h"

namespace rbm {

inline constexpr size_t kMaxCategories = 10'000;

// One column of the table that a model was trained on, and how its cells become units.
struct Column {
  std::string name{};
  ColumnType type = ColumnType::kBinary;
  // One unit for each.
  std::vector<std::string> categories{};
  // A Gaussian unit's value is (cell - mean) / deviation.
  double mean = 0;
  double deviation = 1;

  size_t units() const {
    if (type == ColumnType::kCategorical) return categories.size();
    return type == ColumnType::kBinary || type == ColumnType::kGaussian ? 1 : 0;
  }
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
  // LIBSVM files count the columns from 0.
  bool zero_based = false;
  // Other ways to write a missing cell, such as -999.
  std::vector<std::string> missing_markers{};

  // What stands in the cells that sparse rows do not list.
  float absent() const { return absent_is_missing ? NAN : 0; }

  bool named() const { return !list.empty() && !list[0].name.empty(); }
  // Whether all that give units are binary.
  bool binary() const;
  // Whether decoded cells need text: for a category that is no plain number, or for digits that a
  // float would lose.
  bool has_labels() const;
  // Those that give units, in a model with this many.
  std::vector<Column> Used(size_t units) const;
  size_t UsedCount(size_t units) const;
  std::vector<std::string> UsedNames() const;

  bool operator==(const Columns&) const = default;
};

// Throws if a model cannot have so many visible units, or so much text in names and categories.
void CheckColumnsFit(size_t units, size_t text_bytes);

// Throws if the columns cannot describe a table. `units` counts only if the list is empty.
void CheckColumns(const Columns& columns, size_t units);

// Throws if the options would change columns that a model has already.
void CheckSameColumns(const ColumnOptions& options, const Columns& columns);

// The values or means of a layer's units as cells of the used columns. A categorical column gets
// its most probable label.
Cells DecodeRows(const Columns& columns, RowsView units);

// What to add to a row's free energy, so that densities are in the data's own units.
double LogDeviations(const Columns& columns, RowsView units, size_t row);

}  // namespace rbm
