#include "core/train/divergence.h"

#include <cmath>

#include "core/base/eigen.h"

namespace rbm {
namespace {

// A Gaussian unit's weights grow with its precision, and are measured against it.
float LargestWeight(const Rbm& rbm) {
  float largest = 0;
  for (size_t u = 0; u < rbm.visible.size(); ++u) {
    const float precision = rbm.visible.discrete() ? 1 : std::max(1.0F, rbm.visible.precision[u]);
    largest = std::max(largest, AsArray(rbm.weights.row(u)).abs().maxCoeff() / precision);
  }
  return largest;
}

}  // namespace

// A weight of 20 already decides a unit by itself.
DivergenceGuard::DivergenceGuard(const Rbm& start, const Settings& settings)
    : largest_weight_(std::max(100.0F, 2 * LargestWeight(start))),
      learning_rate_(settings.learning_rate) {}

void DivergenceGuard::CheckParameters(const Rbm& rbm, size_t updates) const {
  if (!IsBounded(rbm)) Diverged(fmt::format("the parameters overflowed by update {}", updates));
  if (const float largest = LargestWeight(rbm); largest > largest_weight_) {
    Diverged(fmt::format("a weight grew to {:.3g} by update {}", largest, updates));
  }
}

// Crude recipes such as CD-1 can end below blind guessing and still give useful features.
void DivergenceGuard::CheckLikelihood(const Rbm& rbm, double log_likelihood) const {
  double guessing = 0;
  for (const Group& variable : rbm.visible.Variables())
    guessing -= variable.discrete() ? std::log(variable.levels()) : 1.5;
  if (!(log_likelihood > 4 * guessing - 10)) {
    Diverged(fmt::format("the log-likelihood fell to {:.4g}, where guessing scores {:.4g}",
                         log_likelihood, guessing));
  }
}

void DivergenceGuard::Diverged(const std::string& evidence) const {
  Fail(ErrorKind::kFailedPrecondition,
       "training diverged: {}; nothing was published, so try a learning rate below {}", evidence,
       learning_rate_);
}

}  // namespace rbm
