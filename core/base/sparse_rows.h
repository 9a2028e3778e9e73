#pragma once

#include "core/base/rows.h"

namespace rbm {

struct SparseEntry {
  uint32_t row;
  uint32_t column;
  float value;
};

// Owns what a SparseView borrows. Every entry has a value.
struct SparseRows {
  size_t cols = 0;
  std::vector<uint32_t> offsets{0};
  std::vector<uint32_t> indices{};
  std::vector<float> values{};

  size_t rows() const { return offsets.size() - 1; }
  SparseView view() const { return {cols, offsets, indices, values}; }

  void Add(size_t column, float value) {
    indices.push_back(column);
    values.push_back(value);
  }
  void EndRow() { offsets.push_back(indices.size()); }
};

// The entries may be in any order, and those past the last column are left out. Of several for one
// cell the last counts, unless it is NaN.
SparseRows GroupByRow(std::span<const SparseEntry> entries, size_t rows, size_t cols);

SparseRows Transposed(const SparseView& rows);

}  // namespace rbm
