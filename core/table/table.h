#pragma once

#include <array>
#include <functional>

#include "core/base/image_shape.h"
#include "core/table/cells.h"

namespace rbm {

inline bool CountsColumns(std::span<const std::string> names) {
  for (size_t c = 0; c < names.size(); ++c) {
    if (names[c] != std::to_string(c)) return false;
  }
  return true;
}

// What is known of a caller's table besides its cells.
struct TableHead {
  size_t width = 0;
  // Empty, or one for each column.
  std::vector<std::string> names{};
  // Otherwise a category that the model does not have is an error.
  bool unseen_is_missing = false;

  // Whether it has names other than 0, 1, 2 and so on, which pandas gives to a plain matrix.
  bool has_real_names() const { return !names.empty() && !CountsColumns(names); }
};

// What a file's format says of its columns.
struct TableTraits {
  ImageShape image{};
  // Whether its indices count from 0, if it is a LIBSVM file.
  std::optional<bool> zero_based{};
  // The columns are the sites of an alignment, and so share one set of categories.
  bool aligned = false;
};

// Calls its argument with each block of a table's rows and the number of the block's first.
using TableScan = std::function<void(const std::function<void(const CellsView&, size_t)>&)>;

// Cells that can be read from start to end any number of times, wherever they are kept.
struct Table {
  // Runs `action`, and has an error about these rows name their file and line.
  template <typename Action>
  decltype(auto) Locating(const Action& action) const try {
    return action();
  } catch (const Error& error) {
    throw locate ? locate(error) : error;
  }

  TableHead head;
  size_t rows = 0;
  TableScan scan;
  TableTraits traits{};
  // Null unless the rows are in a file.
  std::function<Error(const Error&)> locate{};
};

// Ids and ignored columns give no unit. The numbers are those of the API.
enum class ColumnType {
  kBinary = 1,
  kGaussian = 2,
  kCategorical = 3,
  kId = 4,
  kIgnored = 5,
  kNumeric = 6,
  kDate = 7,
};

// At the numbers of the enum.
inline constexpr std::array<std::string_view, 8> kColumnTypeNames{
    "", "binary", "gaussian", "categorical", "id", "ignored", "numeric", "date"};

// The frame type of a column whose user has declared its categories. Even NA is a value there.
inline constexpr std::string_view kDeclaredCategories = "category";

// What a user says about a table's columns. The rest is inferred, by the rules of docs/tables.md.
// A column is given by its name, or by its number from 1.
struct ColumnOptions {
  // The column to predict. It is then no feature.
  std::string label_column{};
  // "*" stands for all columns that are no ids. Later ones win.
  std::vector<std::pair<std::string, ColumnType>> types{};
  // Divides the cells of binary columns.
  std::optional<float> scale{};
  // The cells that sparse rows do not list are missing, not zero.
  bool absent_is_missing = false;
  // Other ways to write a missing cell, such as -999.
  std::vector<std::string> missing_markers{};
  // Words such as NA that are values in every categorical column.
  std::vector<std::string> not_missing{};
  // Whether 03/04/2024 is in April. It is needed only if the dates leave that open.
  std::optional<bool> day_first{};
  // Empty, or for each column the name that its type has in the caller's frame.
  std::vector<std::string> frame_types{};
  // About how many units the levels of all numeric columns may take.
  size_t level_budget = 4096;
  // The model's filters slide over the pixels, which must therefore share one type and scale.
  bool pixels_alike = false;
};

// Borrows the cells.
inline Table TableOf(const CellsView& cells, std::vector<std::string> names = {}) {
  return {{cells.cols(), std::move(names)}, cells.rows(), [cells](const auto& visit) {
            visit(cells, 0);
          }};
}

}  // namespace rbm
