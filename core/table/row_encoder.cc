#include "core/table/row_encoder.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <unordered_set>

#include "core/base/eigen.h"
#include "core/base/error.h"
#include "core/kernels/packing.h"
#include "core/table/missing_words.h"

namespace rbm {
namespace {

// In deviations. Beyond it, sums of weights could overflow.
constexpr double kFarthest = 1e9;

bool InOrder(const std::vector<uint32_t>& sources, size_t width) {
  return sources.size() == width && std::ranges::is_sorted(sources);
}

std::string Folded(const std::string& name) { return LowerCase(Normalized(name)); }

// Names that only count the columns say nothing, unless the other side has them too.
bool MatchesByName(const Columns& columns, const TableHead& head) {
  if (!columns.named() || head.names.empty()) return false;
  bool counted = true;
  for (size_t c = 0; c < columns.list.size() && counted; ++c)
    counted = columns.list[c].name == std::to_string(c);
  if (!counted && head.has_real_names()) return true;
  const std::unordered_set<std::string_view> given(head.names.begin(), head.names.end());
  const auto is_given = [&](const std::string& name) { return given.contains(name); };
  return head.has_real_names() ? std::ranges::any_of(columns.UsedNames(), is_given)
                               : std::ranges::all_of(columns.UsedNames(), is_given);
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
  const bool by_name = MatchesByName(columns, head_);
  if (!by_name && head_.width != used && head_.width != columns.list.size()) {
    RejectWith({"COLUMNS_DIFFER"}, "the rows have {} columns, but the model takes {}", head_.width,
               used);
  }
  for (size_t c = 0; c < columns.list.size(); ++c) {
    const Column& column = columns.list[c];
    if (column.units() == 0) continue;
    if (!column.categories.empty()) {
      categories_.resize(used_.size());
      categories_.emplace_back(column.categories);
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

// A name matches in another letter case or Unicode form too, if it is there in no other way.
void RowEncoder::MatchNames() {
  std::unordered_multimap<std::string, uint32_t> places;
  for (uint32_t c = 0; c < head_.width; ++c) places.emplace(Folded(head_.names[c]), c);
  std::vector<bool> taken(head_.width);
  for (size_t u = 0; u < used_.size(); ++u) {
    const std::string& name = used_[u]->name;
    std::vector<uint32_t> exact;
    std::vector<uint32_t> alike;
    for (auto [at, end] = places.equal_range(Folded(name)); at != end; ++at) {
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
  cells_ = cells;
  refused_.clear();
  if (bits_.rows() != rows) bits_ = BitMatrix(rows, units_);
  if (used_.empty() && !cells.has_text()) {
    if (const RowsView quick = EncodeBinary(cells.numbers, execution); !quick.empty()) return quick;
  }
  if (discrete_ && !flags_ && EncodeBits(first_row)) return bits_.view();
  EncodeFloats(first_row);
  if (discrete_ && PackBits(floats_.view(), 1, bits_.view())) return bits_.view();
  return floats_.view();
}

// Columns come one after another here, so the first bad cell is left for the slower way to name.
bool RowEncoder::EncodeBits(size_t first_row) try {
  const BitsView bits = bits_.view();
  std::fill_n(bits.data, bits.rows * bits.words(), 0);
  bool fits = true;
  for (size_t used = 0, unit = 0; unit < units_ && fits; unit += Used(used++).units()) {
    const ColumnType type = Used(used).type;
    if (type == ColumnType::kCategorical || type == ColumnType::kNumeric) {
      fits = EncodeChoices(used, unit, first_row);
      continue;
    }
    for (size_t r = 0; r < bits.rows && fits; ++r) {
      const bool known =
          EncodeCell(CellAt(r, used), used, first_row + r, [&](size_t own, float value) {
            fits &= value == 0 || value == 1;
            if (value == 1) bits.Set(r, unit + own);
          });
      fits &= known;
    }
  }
  return fits;
} catch (const Error&) {
  return false;
}

bool RowEncoder::EncodeChoices(size_t used, size_t unit, size_t first_row) {
  // Most columns have few different cells. A cell is known by its code, or else by its float's
  // bits.
  struct Known {
    uint64_t cell = UINT64_MAX;
    size_t choice = 0;
  };
  constexpr size_t kSlotBits = 8;
  std::array<Known, size_t{1} << kSlotBits> slots;
  const BitsView bits = bits_.view();
  const size_t source = SourceOf(used);
  for (size_t r = 0; r < bits.rows; ++r) {
    const uint64_t code = cells_.CodeAt(r, source);
    const uint64_t cell =
        code != 0 ? code << 32 : std::bit_cast<uint32_t>(cells_.numbers.At(r, source));
    Known& slot = slots[(cell * 0x9e3779b97f4a7c15) >> (64 - kSlotBits)];
    if (slot.cell != cell) {
      const auto choose = [&](size_t own, float /*value*/) { slot = {cell, own}; };
      if (!EncodeCell(cells_.At(r, source), used, first_row + r, choose)) return false;
    }
    bits.Set(r, unit + slot.choice);
  }
  return true;
}

void RowEncoder::EncodeFloats(size_t first_row) {
  floats_ = Matrix(cells_.rows(), units_);
  for (size_t r = 0; r < floats_.rows(); ++r) {
    for (size_t used = 0, unit = 0; unit < units_; unit += Used(used++).units()) {
      bool known = false;
      try {
        known = EncodeCell(CellAt(r, used), used, first_row + r,
                           [&](size_t own, float value) { floats_(r, unit + own) = value; });
      } catch (const Error&) {
        if (!flags_) throw;
        refused_.emplace_back(r, used);
      }
      if (!known) std::fill_n(&floats_(r, unit), Used(used).units(), NAN);
    }
    FillImpliedZeros(columns_.blocks, floats_.row(r));
  }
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

template <typename Set>
bool RowEncoder::EncodeCell(const Cell& cell, size_t used, size_t row, Set set) const {
  const Column& column = Used(used);
  if (column.type == ColumnType::kCategorical) {
    const std::optional<size_t> place = CategoryOf(cell, used, row);
    if (place) set(*place, 1);
    return place.has_value();
  }
  if (cell.missing()) return false;
  if (column.type == ColumnType::kNumeric) {
    set(column.levels.Find(NumberOf(cell, used, row)), 1);
  } else if (column.type == ColumnType::kDate) {
    const std::optional<double> moment = ReadDate(cell.Label(), column.date_style);
    if (!moment) {
      Refuse("NOT_A_DATE", used, row,
             fmt::format(
                 "{} is no date or time such as {}; if it means no value, make it a missing marker",
                 Quote(cell.Label()),
                 Quote(WriteDate(column.levels.list.back().high, column.date_style))));
    }
    set(column.levels.Find(*moment), 1);
    for (size_t first = column.levels.list.size(); const DatePart part : column.calendar.parts)
      set(std::exchange(first, first + LevelsOf(part)) + LevelAt(part, *moment), 1);
  } else {
    set(0, EncodeNumber(cell, used, row));
  }
  return true;
}

std::optional<size_t> RowEncoder::CategoryOf(const Cell& cell, size_t used, size_t row) const {
  if (const std::optional<size_t> place = categories_[used].Find(cell)) return place;
  if (AsValue(cell, Used(used).not_missing).missing()) return std::nullopt;
  if (Used(used).pooled_values != 0) return Used(used).categories.size() - 1;
  if (head_.unseen_is_missing) return std::nullopt;
  Refuse("UNSEEN_CATEGORY", used, row,
         Quote(cell.Label()) +
             " was no category in training; correct it, or take unseen categories as missing");
}

double RowEncoder::NumberOf(const Cell& cell, size_t used, size_t row) const {
  if (!cell.number) {
    Refuse("NOT_A_NUMBER", used, row,
           Quote(cell.text) + " is not a number; if it means no value, make it a missing marker");
  }
  if (!std::isfinite(*cell.number))
    Refuse("BAD_CELL", used, row, cell.Key() + " is not a finite number");
  if (const NumberSign& own = Used(used).sign; !own.empty()) {
    if (const NumberSign sign = SignOf(cell.text); !sign.empty() && sign.Symbol() != own.Symbol()) {
      Refuse("BAD_CELL", used, row,
             fmt::format("{} is not in the column's unit, {}", Quote(cell.text), own.Symbol()));
    }
  }
  return *cell.number;
}

float RowEncoder::EncodeNumber(const Cell& cell, size_t used, size_t row) const {
  const Column& column = Used(used);
  const double number = NumberOf(cell, used, row);
  if (column.type == ColumnType::kGaussian) {
    const double value = (number - column.mean) / column.deviation;
    if (std::abs(value) > kFarthest) {
      Refuse(
          "BAD_CELL", used, row,
          fmt::format("{} is too far from the column's mean of {:.4g}", cell.Key(), column.mean));
    }
    return static_cast<float>(value);
  }
  const auto value = static_cast<float>(number);
  // Yes is certain on any scale.
  if (cell.is_word()) return value;
  if (value < 0 || value > columns_.scale) {
    Refuse("OUTSIDE_SCALE", used, row,
           fmt::format("{} is outside [0, {}], and the column is binary; to take it, train with "
                       "another scale or type",
                       cell.Key(), columns_.scale));
  }
  return value / columns_.scale;
}

void RowEncoder::Refuse(const char* reason, size_t used, size_t row,
                        std::string_view problem) const {
  RejectCell(reason, row, SourceOf(used), head_.names, problem);
}

SparseView RowEncoder::EncodeSparse(const CellsView& cells, size_t first_row) {
  const SparseView& sparse = cells.sparse;
  const bool unit_for_unit = std::ranges::all_of(used_,
                                                 [](const Column* column) {
                                                   return column->type == ColumnType::kBinary ||
                                                          column->type == ColumnType::kGaussian;
                                                 }) &&
                             (sources_.empty() || InOrder(sources_, head_.width));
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
