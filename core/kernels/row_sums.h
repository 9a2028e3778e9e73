#pragma once

// Products that add one weight row for each entry of the input.

#include <cstdint>
#include <vector>

#include "core/base/sparse_rows.h"
#include "core/kernels/panel.h"

namespace rbm {

// Where the set bits of each row are.
struct OnesIndex {
  size_t cols = 0;
  std::vector<uint32_t> offsets;
  std::vector<uint32_t> indices;

  SparseView view() const { return {cols, offsets, indices}; }
};

OnesIndex IndexOnes(ConstBitsView bits, size_t ones);

// The cells that are not 0. It has no rows if they are over `most_share` of the cells so far.
SparseRows ListNonzeros(ConstMatrixView rows, double most_share);

// Best where few rows share a weight row.
void SumWeightRows(const SparseView& rows, const Matrix& weights, size_t column, const float* bias,
                   float* sums);

// Where the set bits of one tile of inputs are. The rows are ordered by their number of ones, so
// that the processor can foresee where each ends.
struct OnesOfTile {
  // One for each row: its number, and above that byte its number of ones.
  std::vector<uint16_t> runs;
  // Run by run, counted from the tile's first input.
  std::vector<uint8_t> places;
};
using TiledOnes = std::vector<OnesOfTile>;

TiledOnes TileOnes(ConstBitsView bits, const Execution& execution = {});

// The same sums, from a faster cache.
void SumTiles(const TiledOnes& ones, const Matrix& weights, size_t column, const float* bias,
              float* sums);

}  // namespace rbm
