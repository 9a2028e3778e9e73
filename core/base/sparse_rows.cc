#include "core/base/sparse_rows.h"

#include <cmath>
#include <numeric>

namespace rbm {
namespace {

// A counting sort, which keeps the order within each row. `for_each(add)` is called twice.
template <typename ForEach>
SparseRows SortedByRow(size_t rows, size_t cols, const ForEach& for_each) {
  SparseRows sorted{cols, std::vector<uint32_t>(rows + 1)};
  for_each([&](size_t row, size_t /*column*/, float /*value*/) { ++sorted.offsets[row + 1]; });
  std::partial_sum(sorted.offsets.begin(), sorted.offsets.end(), sorted.offsets.begin());
  sorted.indices.resize(sorted.offsets.back());
  sorted.values.resize(sorted.offsets.back());
  std::vector<uint32_t> next = sorted.offsets;
  for_each([&](size_t row, size_t column, float value) {
    sorted.indices[next[row]] = column;
    sorted.values[next[row]++] = value;
  });
  return sorted;
}

}  // namespace

SparseRows GroupByRow(std::span<const SparseEntry> entries, size_t rows, size_t cols) {
  const SparseRows all = SortedByRow(rows, cols, [&](const auto& add) {
    for (const auto& [row, column, value] : entries) {
      if (column < cols) add(row, column, value);
    }
  });
  SparseRows grouped{cols};
  grouped.indices.reserve(all.indices.size());
  grouped.values.reserve(all.indices.size());
  std::vector<uint32_t> places;
  for (size_t r = 0; r < rows; ++r) {
    places.resize(all.offsets[r + 1] - all.offsets[r]);
    std::iota(places.begin(), places.end(), all.offsets[r]);
    std::ranges::sort(places, {}, [&](uint32_t e) { return uint64_t{all.indices[e]} << 32 | e; });
    for (const uint32_t e : places) {
      if (e == places[0] || all.indices[e] != grouped.indices.back()) {
        grouped.Add(all.indices[e], all.values[e]);
      } else if (!std::isnan(all.values[e])) {
        grouped.values.back() = all.values[e];
      }
    }
    grouped.EndRow();
  }
  return grouped;
}

SparseRows Transposed(const SparseView& rows) {
  return SortedByRow(rows.cols, rows.rows(), [&](const auto& add) {
    rows.ForEach([&](size_t row, size_t column, float value) { add(column, row, value); });
  });
}

}  // namespace rbm
