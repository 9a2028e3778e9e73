#pragma once

// Whether a finished run has learned anything, or has even lost what it started with.

#include <functional>
#include <optional>

#include "core/evaluate/diagnosis.h"
#include "core/train/data/training_data.h"

namespace rbm {

// A mean log-likelihood of the validation rows.
struct ValidationScore {
  double value;
  double uncertainty;
};

// That of independent columns with the training rows' means.
double IndependentScore(const TrainingData& data, RandomKey key);

// Throws if the result is clearly below both. The start is scored only if that is in doubt.
void RequireNoCollapse(const ValidationScore& result, double independent,
                       const std::function<double()>& score_start);

// Unset if the result is above independent columns.
std::optional<Diagnosis> DiagnoseLearning(const ValidationScore& result, double independent);

}  // namespace rbm
