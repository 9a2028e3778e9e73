#include "core/model/columns.h"

#include <cmath>
#include <string_view>
#include <unordered_map>

#include "core/base/eigen.h"
#include "core/base/error.h"
#include "core/kernels/packing.h"

namespace rbm {
namespace {

using NameIndex = std::unordered_map<std::string_view, uint32_t>;

NameIndex IndexNames(std::span<const std::string> names) {
  NameIndex index;
  for (uint32_t c = 0; c < names.size(); ++c) {
    const auto [earlier, is_new] = index.emplace(names[c], c);
    if (!is_new) {
      Reject("columns {} and {} are both called {}; rename one", earlier->second + 1, c + 1,
             Quote(names[c]));
    }
  }
  return index;
}

}  // namespace

void CheckColumns(const Columns& columns, size_t width) {
  if (!columns.names.empty() && columns.names.size() != width) {
    Reject("{} columns cannot have {} names", width, columns.names.size());
  }
  constexpr size_t kMaxNameBytes = size_t{16} << 20;
  size_t name_bytes = 0;
  for (const std::string& name : columns.names) name_bytes += name.size();
  if (name_bytes > kMaxNameBytes) {
    Reject("the column names are past the limit of {} MiB in all", kMaxNameBytes >> 20);
  }
  IndexNames(columns.names);
  if (!std::isnormal(columns.scale) || columns.scale < 0) {
    Reject("the scale must be a positive number, not {}", columns.scale);
  }
  const ImageShape image = columns.image;
  if (image != ImageShape{} &&
      (image.height > width || image.width > width || image.height * image.width != width)) {
    Reject("a picture of {} by {} does not fit rows of {} columns", image.height, image.width,
           width);
  }
}

std::string CellName(size_t row, size_t column, std::span<const std::string> names) {
  const std::string place = fmt::format("row {}, column {}", row + 1, column + 1);
  return names.empty() ? place : fmt::format("{} ({})", place, Quote(names[column]));
}

RowEncoder::RowEncoder(const Columns& columns, size_t units, size_t width,
                       std::vector<std::string> names)
    : units_(units), scale_(columns.scale), names_(std::move(names)) {
  if (names_.empty() || columns.names.empty() || names_ == columns.names) {
    if (width != units) Reject("the rows have {} columns, but the model takes {}", width, units);
    return;
  }
  const NameIndex index = IndexNames(names_);
  for (const std::string& name : columns.names) {
    const auto found = index.find(name);
    if (found == index.end()) Reject("the rows lack the model's column {}", Quote(name));
    sources_.push_back(found->second);
  }
}

RowsView RowEncoder::Encode(RowsView rows, size_t first_row) {
  if (rows.packed() && only_checks()) return rows;
  const ConstMatrixView values = Gather(rows).floats();
  if (bits_.rows() != values.rows) bits_ = BitMatrix(values.rows, units_);
  if (PackBits(values, scale_, bits_.view())) return bits_.view();
  CheckRange(values, first_row);
  if (scale_ == 1) return values;
  if (floats_.rows() != values.rows) floats_ = Matrix(values.rows, units_);
  AsEigen(floats_.view()) = AsEigen(values) / scale_;
  return floats_.view();
}

RowsView RowEncoder::Gather(RowsView rows) {
  if (!rows.packed() && sources_.empty()) return rows;
  if (floats_.rows() != rows.rows()) floats_ = Matrix(rows.rows(), units_);
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t u = 0; u < units_; ++u) {
      floats_(r, u) = rows.At(r, sources_.empty() ? u : sources_[u]);
    }
  }
  return floats_.view();
}

void RowEncoder::CheckRange(ConstMatrixView rows, size_t first_row) const {
  for (size_t r = 0; r < rows.rows; ++r) {
    const std::optional<size_t> unit = FindOutside(rows.row(r), 0, scale_);
    if (!unit) continue;
    const float value = rows.row(r)[*unit];
    const std::string cell =
        CellName(first_row + r, sources_.empty() ? *unit : sources_[*unit], names_);
    if (!std::isfinite(value)) Reject("{}: {} is not a finite number", cell, value);
    Reject("{}: {} is outside [0, {}]{}", cell, value, scale_,
           value > 0 ? "; a model trained with a larger scale (--scale) takes larger values" : "");
  }
}

}  // namespace rbm
