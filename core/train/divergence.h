#pragma once

#include "core/model/rbm.h"
#include "core/train/settings.h"

namespace rbm {

// Fails a run whose parameters have run away.
class DivergenceGuard {
 public:
  DivergenceGuard(const Rbm& start, const Settings& settings);

  void CheckParameters(const Rbm& rbm, size_t updates) const;
  void CheckLikelihood(const Rbm& rbm, double log_likelihood) const;

 private:
  [[noreturn]] void Diverged(const std::string& evidence) const;

  float largest_weight_;
  float learning_rate_;
};

}  // namespace rbm
