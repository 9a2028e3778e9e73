#include "core/kernels/log_sum_exp.h"

#include <cmath>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/log_sum_exp.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {

double LogSumOfExps(std::span<const float> values) {
  const auto load = [&](size_t i)
                        HWY_ATTR { return LoadUpTo(&values[i], values.size() - i, -INFINITY); };
  Floats largest = load(0);
  for (size_t i = kLanes; i < values.size(); i += kLanes) largest = hn::Max(largest, load(i));
  largest = hn::MaxOfLanes(kF, largest);
  Floats sum = Splat(0);
  for (size_t i = 0; i < values.size(); i += kLanes)
    sum = hn::Add(sum, ClampedExp(hn::Sub(load(i), largest)));
  return double{hn::GetLane(largest)} + std::log(SumLanes(sum));
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(LogSumOfExps);

double LogSumOfExps(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(LogSumOfExps)(values);
}

}  // namespace rbm
#endif
