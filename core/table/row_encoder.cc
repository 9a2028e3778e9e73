#include "core/table/row_encoder.h"

#include <charconv>
#include <cmath>

#include "core/base/eigen.h"
#include "core/base/error.h"
#include "core/kernels/packing.h"
#include "core/table/cell_text.h"

namespace rbm {
namespace {

// In deviations. Beyond it, sums of weights could overflow.
constexpr double kFarthest = 1e9;

bool InOrder(const std::vector<uint32_t>& sources, size_t width) {
  return sources.size() == width && std::ranges::is_sorted(sources);
}

}  // namespace

size_t FindColumn(const TableHead& head, const std::string& which) {
  const auto named = std::ranges::find(head.names, which);
  if (named != head.names.end()) return named - head.names.begin();
  size_t number = 0;
  const char* end = which.data() + which.size();
  if (std::from_chars(which.data(), end, number).ptr != end || number < 1 || number > head.width) {
    Reject("the table has no column {}; give its name, or its number from 1 to {}", Quote(which),
           head.width);
  }
  return number - 1;
}

RowEncoder::RowEncoder(const Columns& columns, size_t units, TableHead head)
    : columns_(columns), units_(units), head_(std::move(head)) {
  const size_t used = columns.UsedCount(units);
  const bool by_name = columns.named() && !head_.names.empty();
  if (!by_name && head_.width != used && head_.width != columns.list.size()) {
    RejectWith({"COLUMNS_DIFFER"}, "the rows have {} columns, but the model takes {}", head_.width,
               used);
  }
  for (size_t c = 0; c < columns.list.size(); ++c) {
    const Column& column = columns.list[c];
    if (column.units() == 0) continue;
    for (size_t k = 0; k < column.categories.size(); ++k) {
      categories_[used_.size()][ParseCell(column.categories[k]).Key()] = k;
    }
    discrete_ &= column.type != ColumnType::kGaussian;
    sources_.push_back(head_.width == used ? used_.size() : c);
    used_.push_back(&column);
  }
  if (by_name) MatchNames();
  if (columns.binary() && InOrder(sources_, head_.width)) {
    used_.clear();
    sources_.clear();
  }
}

// A name matches in another letter case too, if it is there in no other way.
void RowEncoder::MatchNames() {
  std::unordered_multimap<std::string, uint32_t> places;
  for (uint32_t c = 0; c < head_.width; ++c) places.emplace(LowerCase(head_.names[c]), c);
  std::vector<bool> taken(head_.width);
  for (size_t u = 0; u < used_.size(); ++u) {
    const std::string& name = used_[u]->name;
    std::vector<uint32_t> exact;
    std::vector<uint32_t> alike;
    for (auto [at, end] = places.equal_range(LowerCase(name)); at != end; ++at) {
      (head_.names[at->second] == name ? exact : alike).push_back(at->second);
    }
    const std::vector<uint32_t>& found = exact.empty() ? alike : exact;
    if (found.size() > 1) {
      Reject("columns {} and {} are both called {}; rename one", std::ranges::min(found) + 1,
             std::ranges::max(found) + 1, Quote(name));
    }
    if (found.empty() || taken[found[0]]) {
      RejectWith({"COLUMNS_DIFFER"},
                 "the rows lack the model's column {}; add it, with empty cells if it is not known",
                 Quote(name));
    }
    sources_[u] = found[0];
    taken[found[0]] = true;
  }
}

const Column& RowEncoder::Used(size_t index) const {
  static const Column binary;
  return used_.empty() ? binary : *used_[index];
}

RowsView RowEncoder::Encode(const CellsView& cells, size_t first_row, const Execution& execution) {
  if (!columns_.missing_markers.empty()) {
    unmarked_ = WithoutMarked(cells, columns_.absent(), columns_.missing_markers);
    return EncodeDense(unmarked_.view(), first_row, execution);
  }
  if (cells.sparse.empty()) return EncodeDense(cells, first_row, execution);
  dense_ = Densify(cells.sparse, columns_.absent());
  return EncodeDense({dense_.view()}, first_row, execution);
}

RowsView RowEncoder::EncodeDense(const CellsView& cells, size_t first_row,
                                 const Execution& execution) {
  const size_t rows = cells.rows();
  if (bits_.rows() != rows) bits_ = BitMatrix(rows, units_);
  if (used_.empty() && cells.text.empty()) {
    if (const RowsView quick = EncodeBinary(cells.numbers, execution); !quick.empty()) return quick;
  }
  if (floats_.rows() != rows) floats_ = Matrix(rows, units_);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t used = 0, unit = 0; unit < units_; unit += Used(used++).units()) {
      EncodeCell(cells.At(r, SourceOf(used)), used, first_row + r, &floats_(r, unit));
    }
  }
  if (discrete_ && PackBits(floats_.view(), 1, bits_.view())) return bits_.view();
  return floats_.view();
}

RowsView RowEncoder::EncodeBinary(RowsView rows, const Execution& execution) {
  const float scale = columns_.scale;
  if (rows.packed()) return scale == 1 ? rows : RowsView();
  if (PackBits(rows.floats(), scale, bits_.view(), execution)) return bits_.view();
  for (size_t r = 0; r < rows.rows(); ++r) {
    if (FindOutside(rows.floats().row(r), 0, scale)) return {};
  }
  if (scale == 1) return rows;
  if (floats_.rows() != rows.rows()) floats_ = Matrix(rows.rows(), units_);
  AsEigen(floats_.view()) = AsEigen(rows.floats()) / scale;
  return floats_.view();
}

void RowEncoder::EncodeCell(const Cell& cell, size_t used, size_t row, float* units) {
  const Column& column = Used(used);
  if (column.type != ColumnType::kCategorical) {
    *units = EncodeNumber(cell, used, row);
    return;
  }
  const auto& places = categories_.at(used);
  const auto found = cell.missing() ? places.end() : places.find(cell.Key());
  if (found == places.end() && !cell.missing() && !head_.unseen_is_missing) {
    RejectCell(
        "UNSEEN_CATEGORY", row, SourceOf(used), head_.names,
        Quote(cell.Label()) +
            " was no category in training; correct it, or take unseen categories as missing");
  }
  std::fill_n(units, column.units(), found == places.end() ? NAN : 0);
  if (found != places.end()) units[found->second] = 1;
}

float RowEncoder::EncodeNumber(const Cell& cell, size_t used, size_t row) const {
  if (cell.missing()) return NAN;
  const Column& column = Used(used);
  const auto reject = [&](const char* reason, const std::string& problem) {
    RejectCell(reason, row, SourceOf(used), head_.names, problem);
  };
  if (!cell.number) {
    reject("NOT_A_NUMBER",
           Quote(cell.text) + " is not a number; if it means no value, make it a missing marker");
  }
  if (!std::isfinite(*cell.number)) reject("BAD_CELL", cell.Key() + " is not a finite number");
  if (column.type == ColumnType::kGaussian) {
    const double value = (*cell.number - column.mean) / column.deviation;
    if (std::abs(value) > kFarthest) {
      reject("BAD_CELL", fmt::format("{} is too far from the column's mean of {:.4g}", cell.Key(),
                                     column.mean));
    }
    return static_cast<float>(value);
  }
  const auto value = static_cast<float>(*cell.number);
  // Yes is certain on any scale.
  if (!cell.text.empty() && cell.text[0] >= 'A') return value;
  if (value < 0 || value > columns_.scale) {
    reject("OUTSIDE_SCALE", fmt::format("{} is outside [0, {}], and the column is binary; to take "
                                        "it, train with another scale or type",
                                        cell.Key(), columns_.scale));
  }
  return value / columns_.scale;
}

SparseView RowEncoder::EncodeSparse(const CellsView& cells, size_t first_row) {
  const SparseView& sparse = cells.sparse;
  const bool unit_for_unit =
      categories_.empty() && (sources_.empty() || InOrder(sources_, head_.width));
  if (sparse.empty() || !unit_for_unit || columns_.absent_is_missing ||
      !columns_.missing_markers.empty())
    return {};
  if (used_.empty() && sparse.values.empty() && columns_.scale == 1) return sparse;

  if (!discrete_ && background_.empty()) {
    for (const Column* column : used_)
      background_.push_back(static_cast<float>(-column->mean / column->deviation));
  }
  values_.clear();
  sparse.ForEach([&](size_t r, size_t c, float value) {
    const float unit = std::isnan(value) ? NAN : EncodeNumber({value, {}}, c, first_row + r);
    values_.push_back(discrete_ ? unit : unit - background_[c]);
  });
  if (HasHoles(ConstMatrixView{values_.data(), 1, values_.size(), 0})) return {};
  offsets_.assign(sparse.offsets.begin(), sparse.offsets.end());
  for (uint32_t& offset : offsets_) offset -= sparse.offsets[0];
  return {sparse.cols, offsets_, sparse.indices.subspan(sparse.offsets[0]), values_};
}

}  // namespace rbm
