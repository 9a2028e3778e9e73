#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/base/rows.h"

namespace rbm {

// Both are zero unless rows are pictures.
struct ImageShape {
  size_t height = 0;
  size_t width = 0;

  bool operator==(const ImageShape&) const = default;
};

// What a model expects of its rows.
struct Columns {
  // Empty, or one for each column.
  std::vector<std::string> names{};
  // A cell divided by it is the chance that its unit is on.
  float scale = 1;
  ImageShape image{};

  bool operator==(const Columns&) const = default;
};

// Throws unless `columns` can describe rows of this width.
void CheckColumns(const Columns& columns, size_t width);

// "row 3, column 2", with the column's name if there are names. Indices are from 0.
std::string CellName(size_t row, size_t column, std::span<const std::string> names);

// Turns a caller's rows into the values of a layer's units.
class RowEncoder {
 public:
  // The rows have `width` columns. If both they and `columns` have names, these pick the columns.
  RowEncoder(const Columns& columns, size_t units, size_t width,
             std::vector<std::string> names = {});

  // Whether encoding leaves every value as and where it is.
  bool only_checks() const { return sources_.empty() && scale_ == 1; }

  // Throws at a value that no unit can take, counting rows from `first_row`. The result is packed
  // if it can be, and is valid until the next call.
  RowsView Encode(RowsView rows, size_t first_row);

 private:
  RowsView Gather(RowsView rows);
  void CheckRange(ConstMatrixView rows, size_t first_row) const;

  size_t units_;
  float scale_;
  std::vector<std::string> names_;
  // For each unit, the column that feeds it. Empty if they are in order.
  std::vector<uint32_t> sources_;
  Matrix floats_;
  BitMatrix bits_;
};

}  // namespace rbm
