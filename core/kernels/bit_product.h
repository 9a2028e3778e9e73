#pragma once

// The two ways to multiply bits by weights with additions alone. Only product.cc needs these.

#include <cstdint>
#include <vector>

#include "core/base/rows.h"

namespace rbm {

// Sums are made a panel of columns at a time. A panel's states fill one word.
inline constexpr size_t kPanelColumns = kWordBits;

// Where the set bits of each row are.
struct OnesIndex {
  size_t cols = 0;
  std::vector<uint32_t> offsets;
  std::vector<uint32_t> indices;

  SparseView view() const { return {cols, offsets, indices}; }
};

OnesIndex IndexOnes(ConstBitsView bits, size_t ones);

// Both functions write `bias` plus the product, for the panel of `weights` that starts at
// `column`. `bias` and each row of `sums` are kPanelColumns floats on a cache line.

// Adds one weight row for each entry: best for few rows or few ones.
void SumWeightRows(const SparseView& rows, const Matrix& weights, size_t column, const float* bias,
                   float* sums);

// Tabulates the 16 sums of every four weight rows, then adds one entry for every four bits.
void SumFromTables(ConstBitsView bits, const Matrix& weights, size_t column, const float* bias,
                   float* sums);

}  // namespace rbm
