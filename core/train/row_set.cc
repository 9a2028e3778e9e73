#include "core/train/row_set.h"

#include <numeric>

#include "core/kernels/activation.h"
#include "core/kernels/packing.h"

namespace rbm {

RowSet::RowSet(RowsView table) : table_(table), members_(table.rows()) {
  std::iota(members_.begin(), members_.end(), 0);
}

RowSet RowSet::SplitOff(size_t count) {
  RowSet rest;
  rest.table_ = table_;
  rest.members_.assign(members_.end() - count, members_.end());
  members_.resize(size() - count);
  return rest;
}

void RowSet::Draw(size_t first, RandomKey key, BitsView out) const {
  key = key.With(Purpose::kBinarize);
  for (size_t r = 0; r < out.rows; ++r) {
    const uint32_t member = members_[first + r];
    if (table_.packed()) {
      CopyBits(table_.bits().Slice(member, 1), out.Slice(r, 1));
    } else {
      DrawBits(table_.floats().row(member), key.With(member), out.row(r));
    }
  }
}

BitMatrix RowSet::DrawAll(size_t at_most, RandomKey key) const {
  BitMatrix bits(std::min(at_most, size()), cols());
  Draw(0, key, bits.view());
  return bits;
}

std::vector<double> RowSet::ColumnSums() const {
  std::vector<double> sums(cols());
  for (const uint32_t member : members_) {
    if (table_.packed()) {
      ForEachOne(table_.bits().row(member), [&](size_t column) { sums[column] += 1; });
    } else {
      const std::span<const float> row = table_.floats().row(member);
      for (size_t c = 0; c < row.size(); ++c) sums[c] += row[c];
    }
  }
  return sums;
}

std::vector<float> SmoothedRates(std::span<const double> sums, size_t rows) {
  constexpr double kClosest = 1e-6;  // A float cannot come much closer to 1.
  std::vector<float> rates;
  rates.reserve(sums.size());
  for (const double sum : sums) {
    rates.push_back(
        static_cast<float>(std::clamp((sum + 0.5) / (rows + 1), kClosest, 1 - kClosest)));
  }
  return rates;
}

}  // namespace rbm
