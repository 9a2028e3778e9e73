#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace rbm {

// Weights are held above the exponential of this, since smaller ones would be slow denormals.
inline constexpr float kLowestExponent = -60;

// log(sum of exp(value)), without overflow. `values` is not empty.
inline double LogSumExp(std::span<const double> values) {
  const double largest = *std::ranges::max_element(values);
  double sum = 0;
  for (const double value : values) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

// Turns logarithms into weights that sum to 1, and returns the logarithm of their sum.
inline double Normalize(std::span<double> weights) {
  const double log_sum = LogSumExp(weights);
  for (double& weight : weights) weight = std::exp(weight - log_sum);
  return log_sum;
}

inline size_t Pick(std::span<const double> weights, double uniform) {
  size_t index = 0;
  while (index + 1 < weights.size() && (uniform -= weights[index]) >= 0) ++index;
  return index;
}

}  // namespace rbm
