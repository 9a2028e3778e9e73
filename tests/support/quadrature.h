#pragma once

// The slow truth for layers of any type: every discrete state, and a fine grid for each continuous
// unit, in double precision and straight from the energy.

#include <vector>

#include "core/layers/rbm.h"

namespace rbm::test {

using Values = std::vector<double>;

// Sums or integrates over both layers of a small RBM, with the visible values that are not NaN in
// `known` held fixed.
class Quadrature {
 public:
  explicit Quadrature(const Rbm& rbm, std::span<const float> known = {});

  // Of the sum of exp(-E).
  double log_sum() const { return log_sum_; }
  const Values& mean(Side side) const { return side == Side::kVisible ? visible_ : hidden_; }
  const Values& visible_squares() const { return squares_; }
  // The mean of v[i] h[j], at i * hidden + j.
  const Values& products() const { return products_; }

 private:
  double log_sum_ = 0;
  Values visible_;
  Values hidden_;
  Values squares_;
  Values products_;
};

}  // namespace rbm::test
