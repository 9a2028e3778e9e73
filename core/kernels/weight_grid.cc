#include "core/kernels/weight_grid.h"

#include <cmath>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/weight_grid.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {

// The larger of the sums of the positive and of the negative weights is half of the sum of their
// sizes and the size of their sum.
float LargestSum(const Matrix& weights) {
  Matrix of_columns(2, weights.cols());
  float* sums = of_columns.row(0).data();
  float* sizes = of_columns.row(1).data();
  float twice = 0;
  for (size_t r = 0; r < weights.rows(); ++r) {
    const float* row = weights.row(r).data();
    Floats sum = Splat(0);
    Floats size = Splat(0);
    for (size_t c = 0; c < weights.cols(); c += kLanes) {
      const Floats weight = hn::Load(kF, row + c);
      sum = hn::Add(sum, weight);
      size = hn::Add(size, hn::Abs(weight));
      hn::Store(hn::Add(hn::Load(kF, sums + c), weight), kF, sums + c);
      hn::Store(hn::Add(hn::Load(kF, sizes + c), hn::Abs(weight)), kF, sizes + c);
    }
    const float own = SumLanes(size) + std::abs(SumLanes(sum));
    if (!std::isfinite(own)) return INFINITY;
    twice = std::max(twice, own);
  }
  for (size_t c = 0; c < weights.cols(); ++c) twice = std::max(twice, sizes[c] + std::abs(sums[c]));
  return twice / 2;
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {
namespace {

// Rounding to the coarsest moves a field by about 0.015, and costs a picture model 0.005 nats.
constexpr float kCoarsest = 0x1p-8F;
constexpr float kFinest = 0x1p-14F;

// `spare` multiples are left free.
float FinestWithin(float largest_sum, size_t spare) {
  for (float grid = kFinest; grid <= kCoarsest; grid *= 2) {
    if (largest_sum / grid + static_cast<float>(spare) <= INT16_MAX) return grid;
  }
  return 0;
}

}  // namespace

HWY_EXPORT(LargestSum);

// Rounding may add half a multiple for each weight.
float FinestGrid(const Matrix& weights) {
  return FinestWithin(HWY_DYNAMIC_DISPATCH(LargestSum)(weights),
                      std::max(weights.rows(), weights.cols()) / 2 + 2);
}

void RoundToGrid(float grid, Matrix& weights) {
  for (size_t r = 0; r < weights.rows(); ++r) {
    for (float& weight : weights.row(r)) weight = std::rint(weight / grid) * grid;
  }
}

// Weights on a coarser grid lie on every finer one too.
float ExactGrid(const Matrix& weights) {
  const float grid = FinestWithin(HWY_DYNAMIC_DISPATCH(LargestSum)(weights), 0);
  for (size_t r = 0; r < weights.rows() && grid != 0; ++r) {
    for (const float weight : weights.row(r)) {
      if (std::rint(weight / grid) * grid != weight) return 0;
    }
  }
  return grid;
}

}  // namespace rbm
#endif
