#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace rbm {

// log(sum of exp(value)), without overflow. `values` is not empty.
inline double LogSumExp(std::span<const double> values) {
  const double largest = *std::ranges::max_element(values);
  double sum = 0;
  for (const double value : values) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

}  // namespace rbm
