#pragma once

#include "core/train/optimizer/parameters.h"

namespace rbm {

// Fails a run whose parameters have run away, before it can publish them. It remembers how large
// the weights were at the start.
class DivergenceGuard {
 public:
  DivergenceGuard(std::span<const ParameterBlock> start, const Settings& settings);

  void Check(std::span<const ParameterBlock> blocks, size_t updates) const;

 private:
  float largest_weight_;
  float learning_rate_;
};

// The same for a run that has ended far below blind guessing.
void CheckLikelihood(const Layer& visible, double log_likelihood, const Settings& settings);

}  // namespace rbm
