#pragma once

// The mean log-probability that a feed-forward network gives to targets, and its gradient.

#include "core/layers/dense.h"
#include "core/train/optimizer/gradient.h"

namespace rbm {

// The shares of the inputs and of the hidden units that are left out at random.
struct Dropout {
  float inputs = 0;
  float hidden = 0;
  RandomKey key{};
};

// One pass of a batch through a network, which keeps what backpropagation needs. The hidden layers
// are binary or Gaussian, and the last layer may be any. Borrows the layers.
class ForwardPass {
 public:
  // If `sums_out`, the two layers are a classification RBM.
  ForwardPass(std::vector<const Dense*> layers, bool sums_out, Matrix inputs,
              const Dropout& dropout = {}, const Execution& execution = {});

  ConstMatrixView means() const { return values_.back().view(); }
  // Missing targets are left out.
  std::vector<double> LogProbabilities(ConstMatrixView targets) const;
  // For each layer in turn. Missing targets count for nothing.
  void Backpropagate(ConstMatrixView targets, std::span<Gradient* const> gradients) const;

 private:
  Matrix ThroughSummedHidden(const Matrix& errors, Gradient& gradient) const;

  std::vector<const Dense*> layers_;
  bool sums_out_;
  Execution execution_;
  // Level by level, from the inputs up. A classification RBM's hidden level has its fields.
  std::vector<Matrix> values_;
  // How each hidden level's values grow with its fields.
  std::vector<Matrix> slopes_;
  Matrix last_fields_;
};

}  // namespace rbm
