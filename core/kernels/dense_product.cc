#include "core/kernels/dense_product.h"

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/dense_product.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

// Six rows of sums and one of weights fill the registers.
constexpr size_t kRowsAtOnce = 6;
constexpr size_t kDenseVectors = kLanes == 16 ? 4 : 2;

template <size_t kRows, size_t kVectors>
HWY_INLINE void AddTile(ConstMatrixView rows, const Strip& strip, size_t begin, size_t end,
                        float* sums) {
  Sums<kVectors> tile[kRows];
  for (size_t input = begin; input < end; ++input) {
    const Sums<kVectors> weights(strip.weights + input * strip.stride);
#pragma GCC unroll 6
    for (size_t r = 0; r < kRows; ++r) {
      const Floats value = Splat(rows.data[r * rows.stride + input]);
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v)
        tile[r].vectors[v] = hn::MulAdd(value, weights.vectors[v], tile[r].vectors[v]);
    }
  }
#pragma GCC unroll 6
  for (size_t r = 0; r < kRows; ++r) {
    float* out = sums + r * kPanelColumns;
    tile[r].Add(begin == 0 ? strip.bias : out);
    tile[r].Store(out);
  }
}

template <size_t kRows, size_t kVectors>
HWY_INLINE void AddTileToRows(ConstMatrixView rows, size_t first, const Strip& strip, size_t begin,
                              size_t end) {
  for (; first + kRows <= rows.rows; first += kRows) {
    if constexpr (kRows == kRowsAtOnce)
      strip.Prefetch<kVectors>(end + first, kRows, end + kTileInputs);
    AddTile<kRows, kVectors>(rows.Slice(first, kRows), strip, begin, end,
                             strip.sums + first * kPanelColumns);
  }
  if constexpr (kRows > 1) AddTileToRows<kRows / 2, kVectors>(rows, first, strip, begin, end);
}

struct DenseRows {
  ConstMatrixView rows;

  template <size_t kVectors>
  void Sum(const Strip strip) const {
    for (size_t begin = 0; begin < strip.inputs; begin += kTileInputs) {
      AddTileToRows<kRowsAtOnce, kVectors>(rows, 0, strip, begin,
                                           std::min(strip.inputs, begin + kTileInputs));
    }
  }
};

}  // namespace

void SumProducts(ConstMatrixView rows, const Matrix& weights, size_t column, const float* bias,
                 float* sums) {
  SumPanel<kDenseVectors>(DenseRows{rows}, weights, column, bias, sums);
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(SumProducts);

void SumProducts(ConstMatrixView rows, const Matrix& weights, size_t column, const float* bias,
                 float* sums) {
  HWY_DYNAMIC_DISPATCH(SumProducts)(rows, weights, column, bias, sums);
}

}  // namespace rbm
#endif
