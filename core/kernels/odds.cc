#include "core/kernels/odds.h"

#include <cmath>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/odds.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {

double LogOfBoostedChances(std::span<const float> off, std::span<const float> on,
                           std::span<const float> boosts) {
  const auto factors = [&](size_t i) HWY_ATTR {
    return hn::MulAdd(hn::LoadU(kF, &on[i]), hn::LoadU(kF, &boosts[i]), hn::LoadU(kF, &off[i]));
  };
  // Two products, so that neither waits for its last multiplication.
  Floats even = Splat(1);
  Floats odd = Splat(1);
  size_t i = 0;
  for (; i + 2 * kLanes <= on.size(); i += 2 * kLanes) {
    even = hn::Mul(even, factors(i));
    odd = hn::Mul(odd, factors(i + kLanes));
  }
  HWY_ALIGN float lanes[kLanes];
  hn::Store(hn::Mul(even, odd), kF, lanes);
  double product = 1;
  for (const float lane : lanes) product *= lane;
  for (; i < on.size(); ++i) product *= off[i] + on[i] * boosts[i];
  return std::log(product);
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(LogOfBoostedChances);

double LogOfBoostedChances(std::span<const float> off, std::span<const float> on,
                           std::span<const float> boosts) {
  return HWY_DYNAMIC_DISPATCH(LogOfBoostedChances)(off, on, boosts);
}

}  // namespace rbm
#endif
