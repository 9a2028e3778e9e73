#include "core/kernels/product.h"

#include <algorithm>

#include "core/kernels/bit_product.h"
#include "core/kernels/dense_product.h"
#include "core/kernels/packing.h"

namespace rbm {
namespace {

constexpr size_t kBlockRows = 256;
// Eigen repacks the input for each tile, so dense tiles are wider than a panel.
constexpr size_t kDenseTileColumns = 4 * kPanelColumns;
// An activation costs about as much as adding this many weight rows.
constexpr size_t kActivationCost = 24;

struct Product {
  const Matrix& weights;
  std::span<const float> bias;
  const Activation& outputs;
  const Execution& execution;

  void CopyBias(size_t column, size_t count, float* to) const {
    if (!bias.empty()) std::copy_n(&bias[column], count, to);
  }
};

// `sum(column, bias, sums)` makes one panel, by adding `additions` weight rows.
template <typename SumPanel>
void MultiplyByPanels(size_t rows, size_t first_row, size_t additions, const Product& product,
                      SumPanel sum) {
  const Matrix& weights = product.weights;
  const size_t cost = (additions + rows * kActivationCost) * weights.cols();
  product.execution.ParallelFor(CeilDiv(weights.cols(), kPanelColumns), cost, [&](size_t panel) {
    const size_t column = panel * kPanelColumns;
    const size_t width = std::min(kPanelColumns, weights.cols() - column);
    alignas(kCacheLineBytes) float bias[kPanelColumns] = {};
    alignas(kCacheLineBytes) float sums[kBlockRows * kPanelColumns];
    product.CopyBias(column, width, bias);
    sum(column, bias, sums);
    Activate({sums, rows, width, kPanelColumns}, product.outputs, first_row, column);
  });
}

void MultiplySparse(const SparseView& rows, size_t first_row, const Product& product) {
  MultiplyByPanels(rows.rows(), first_row, rows.offsets.back() - rows.offsets.front(), product,
                   [&](size_t column, const float* bias, float* sums) {
                     SumWeightRows(rows, product.weights, column, bias, sums);
                   });
}

void MultiplyBits(ConstBitsView bits, size_t first_row, const Product& product) {
  const size_t ones = CountOnes({bits.data, bits.rows * bits.words()});
  // In weight rows added. Table entries come from a faster cache, but must be built first.
  const size_t table_cost = RoundUp(bits.cols, 32) * (bits.rows + 40) / 6;
  if (ones <= table_cost) return MultiplySparse(IndexOnes(bits, ones).view(), first_row, product);
  MultiplyByPanels(bits.rows, first_row, table_cost, product,
                   [&](size_t column, const float* bias, float* sums) {
                     SumFromTables(bits, product.weights, column, bias, sums);
                   });
}

void MultiplyFloats(ConstMatrixView floats, size_t first_row, const Product& product) {
  const Matrix& weights = product.weights;
  const size_t cost = floats.rows * (floats.cols + kActivationCost) * weights.cols();
  product.execution.ParallelFor(CeilDiv(weights.cols(), kDenseTileColumns), cost, [&](size_t tile) {
    const size_t column = tile * kDenseTileColumns;
    const size_t width = std::min(kDenseTileColumns, weights.cols() - column);
    Matrix sums(floats.rows, width);
    for (size_t r = 0; r < floats.rows; ++r) product.CopyBias(column, width, sums.row(r).data());
    AddDenseProduct(floats, {&weights.row(0)[column], weights.rows(), width, weights.stride()},
                    sums.view());
    Activate(sums.view(), product.outputs, first_row, column);
  });
}

}  // namespace

void MultiplyAndActivate(RowsView input, const Matrix& weights, std::span<const float> bias,
                         const Activation& outputs, const Execution& execution) {
  const Product product{weights, bias, outputs, execution};
  const size_t blocks = CeilDiv(input.rows(), kBlockRows);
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
  ForEachBlock(input.rows(), kBlockRows, [&](size_t first, size_t count) {
    MultiplySparse(input.Slice(first, count), first, {weights, bias, outputs, execution});
  });
}

}  // namespace rbm
