#include "core/train/divergence.h"

#include <numbers>

#include "core/base/eigen.h"

namespace rbm {
namespace {

float LargestWeight(const Rbm& rbm) { return AsEigen(rbm.weights.view()).cwiseAbs().maxCoeff(); }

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

// Crude recipes such as CD-1 can end below coin flips and still give useful features.
void DivergenceGuard::CheckLikelihood(const Rbm& rbm, double log_likelihood) const {
  const double coin_flips = -std::numbers::ln2 * rbm.visible.size();
  if (!(log_likelihood > 4 * coin_flips - 10)) {
    Diverged(fmt::format("the log-likelihood fell to {:.4g}, where coin flips score {:.4g}",
                         log_likelihood, coin_flips));
  }
}

void DivergenceGuard::Diverged(const std::string& evidence) const {
  Fail(ErrorKind::kFailedPrecondition,
       "training diverged: {}; nothing was published, so try a learning rate below {}", evidence,
       learning_rate_);
}

}  // namespace rbm
