#include "core/kernels/product.h"

#include <algorithm>

#include "core/kernels/dense_product.h"
#include "core/kernels/packing.h"
#include "core/kernels/row_sums.h"
#include "core/kernels/table_sums.h"

namespace rbm {
namespace {

// An activation costs about as much as adding this many weight rows.
constexpr size_t kActivationCost = 24;

struct Product {
  const Matrix& weights;
  std::span<const float> bias;
  const Activation& outputs;
  const Execution& execution;
  float grid = 0;

  void CopyBias(size_t column, size_t count, float* to) const {
    if (!bias.empty()) std::copy_n(&bias[column], count, to);
  }
};

// `sum` makes one panel, by adding `additions` weight rows.
template <typename Input, typename SumPanel>
void MultiplyByPanels(SumPanel sum, const Input& input, size_t rows, size_t first_row,
                      size_t additions, const Product& product) {
  const Matrix& weights = product.weights;
  const size_t cost = (additions + rows * kActivationCost) * weights.cols();
  product.execution.ParallelFor(CeilDiv(weights.cols(), kPanelColumns), cost, [&](size_t panel) {
    const size_t column = panel * kPanelColumns;
    const size_t width = std::min(kPanelColumns, weights.cols() - column);
    alignas(kCacheLineBytes) float bias[kPanelColumns] = {};
    alignas(kCacheLineBytes) float sums[kPanelRows * kPanelColumns];
    product.CopyBias(column, width, bias);
    sum(input, weights, column, bias, sums);
    Activate({sums, rows, width, kPanelColumns}, product.outputs, first_row, column);
  });
}

void MultiplySparse(const SparseView& rows, size_t first_row, const Product& product) {
  MultiplyByPanels(SumWeightRows, rows, rows.rows(), first_row,
                   rows.offsets.back() - rows.offsets.front(), product);
}

void MultiplyInShorts(const TablePicks& picks, size_t first_row, size_t additions,
                      const Product& product) {
  const Matrix& weights = product.weights;
  const size_t cost = (additions + picks.rows * kActivationCost) * weights.cols();
  product.execution.ParallelFor(
      CeilDiv(weights.cols(), kShortPanelColumns), cost, [&](size_t panel) {
        const size_t left = panel * kShortPanelColumns;
        alignas(kCacheLineBytes) int16_t sums[kPanelRows * kShortPanelColumns];
        SumFromShortTables(picks, weights, product.grid, left, sums);
        // So many rows of fields stay in the first-level cache.
        constexpr size_t kRowsAtOnce = 32;
        ForEachBlock(std::min(kShortPanelColumns, weights.cols() - left), kPanelColumns,
                     [&](size_t column, size_t width) {
                       alignas(kCacheLineBytes) float bias[kPanelColumns] = {};
                       alignas(kCacheLineBytes) float fields[kRowsAtOnce * kPanelColumns];
                       product.CopyBias(left + column, width, bias);
                       ForEachBlock(picks.rows, kRowsAtOnce, [&](size_t top, size_t rows) {
                         Widen(&sums[top * kShortPanelColumns + column], rows, width, product.grid,
                               bias, fields);
                         Activate({fields, rows, width, kPanelColumns}, product.outputs,
                                  first_row + top, left + column);
                       });
                     });
      });
}

// Rows that are mostly zeros, as grey pictures are, add only the weights of their other cells.
void MultiplyFloats(ConstMatrixView rows, size_t first_row, const Product& product) {
  // A listed weight row costs about as much as this many in the dense product.
  constexpr double kCostOfListing = 2.75;
  constexpr size_t kNarrowestToList = 32;
  const SparseRows listed = product.weights.cols() < kNarrowestToList
                                ? SparseRows()
                                : ListNonzeros(rows, 1 / kCostOfListing);
  if (listed.rows() != 0) return MultiplySparse(listed.view(), first_row, product);
  MultiplyByPanels(SumProducts, rows, rows.rows, first_row, rows.rows * rows.cols, product);
}

void MultiplyBits(ConstBitsView bits, size_t first_row, const Product& product) {
  const std::span words(bits.data, bits.rows * bits.words());
  const size_t ones = CountOnes(words);
  // As measured, in weight rows added from the first-level cache.
  const size_t list_cost = 2 * ones;
  const size_t tile_cost = ones + 4 * bits.rows * CeilDiv(bits.cols, kTileInputs) + 2 * bits.cols;
  const size_t table_cost =
      CountEntries(words) + 3 * bits.rows * CeilDiv(bits.cols, kTableInputs) + 8 * bits.cols;
  const size_t short_cost = (table_cost + 2 * bits.cols) / 2 + 2 * bits.rows;
  if (product.grid != 0 && short_cost < std::min(list_cost, tile_cost)) {
    MultiplyInShorts(PickEntries(bits, product.execution), first_row, short_cost, product);
  } else if (list_cost <= std::min(tile_cost, table_cost)) {
    MultiplySparse(IndexOnes(bits, ones).view(), first_row, product);
  } else if (tile_cost <= table_cost) {
    MultiplyByPanels(SumTiles, TileOnes(bits, product.execution), bits.rows, first_row, tile_cost,
                     product);
  } else {
    MultiplyByPanels(SumFromTables, PickEntries(bits, product.execution), bits.rows, first_row,
                     table_cost, product);
  }
}

}  // namespace

void MultiplyAndActivate(RowsView input, const Matrix& weights, std::span<const float> bias,
                         const Activation& outputs, const Execution& execution, float grid) {
  const Product product{weights, bias, outputs, execution, grid};
  const size_t blocks = CeilDiv(input.rows(), kPanelRows);
  const size_t cost = input.rows() * (input.cols() / 4 + kActivationCost) * weights.cols();
  execution.ParallelFor(blocks, cost, [&](size_t block) {
    const size_t first = input.rows() * block / blocks;
    const RowsView rows = input.Slice(first, input.rows() * (block + 1) / blocks - first);
    if (rows.packed()) {
      MultiplyBits(rows.bits(), first, product);
    } else {
      MultiplyFloats(rows.floats(), first, product);
    }
  });
}

void MultiplyAndActivate(const SparseView& input, const Matrix& weights,
                         std::span<const float> bias, const Activation& outputs,
                         const Execution& execution) {
  ForEachBlock(input.rows(), kPanelRows, [&](size_t first, size_t count) {
    MultiplySparse(input.Slice(first, count), first, {weights, bias, outputs, execution});
  });
}

}  // namespace rbm
