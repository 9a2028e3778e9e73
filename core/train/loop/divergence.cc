#include "core/train/loop/divergence.h"

#include <cmath>

#include "core/base/eigen.h"

namespace rbm {
namespace {

// A Gaussian unit's weights grow with its precision, and are measured against it.
float LargestWeight(std::span<const ParameterBlock> blocks) {
  float largest = 0;
  for (const ParameterBlock& block : blocks) {
    const bool scaled = block.input != nullptr && !block.input->discrete();
    for (size_t u = 0; u < block.weights.rows(); ++u) {
      const float precision = scaled ? std::max(1.0F, block.input->precision[u]) : 1;
      largest = std::max(largest, AsArray(block.weights.row(u)).abs().maxCoeff() / precision);
    }
  }
  return largest;
}

[[noreturn]] void Diverged(const std::string& evidence, float learning_rate) {
  Fail(ErrorKind::kFailedPrecondition,
       "training diverged: {}; nothing was published, so try a learning rate below {}", evidence,
       learning_rate);
}

}  // namespace

// A weight of 20 already decides a unit by itself.
DivergenceGuard::DivergenceGuard(std::span<const ParameterBlock> start, const Settings& settings)
    : largest_weight_(std::max(100.0F, 2 * LargestWeight(start))),
      learning_rate_(settings.learning_rate) {}

void DivergenceGuard::Check(std::span<const ParameterBlock> blocks, size_t updates) const {
  for (const ParameterBlock& block : blocks) {
    if (!IsBounded(block.weights) || !IsBounded(block.output) ||
        (block.input != nullptr && !IsBounded(*block.input)))
      Diverged(fmt::format("the parameters overflowed by update {}", updates), learning_rate_);
  }
  if (const float largest = LargestWeight(blocks); largest > largest_weight_)
    Diverged(fmt::format("a weight grew to {:.3g} by update {}", largest, updates), learning_rate_);
}

// Crude recipes such as CD-1 can end below blind guessing and still give useful features. Guessing
// a standardized number costs about 1.5 nats.
void CheckLikelihood(const Layer& visible, double log_likelihood, const Settings& settings) {
  double guessing = 0;
  for (const Group& variable : visible.Variables())
    guessing -= variable.discrete() ? std::log(variable.levels()) : 1.5;
  if (log_likelihood > 4 * guessing - 10) return;
  Diverged(fmt::format("the log-likelihood fell to {:.4g}, where guessing scores {:.4g}",
                       log_likelihood, guessing),
           settings.learning_rate);
}

}  // namespace rbm
