#pragma once

// Measures of fit that need no log Z.

#include "core/layers/rbm.h"

namespace rbm {

// One row for each row of states, and one column for each variable.
struct Conditionals {
  // log p(its value | all the others): a density for a Gaussian variable.
  Matrix log_probabilities;
  // How much higher that would be at the variable's most probable value.
  Matrix shortfalls;
};

// In the shortfalls, a unit of a one-hot variable counts as so many nats less probable as its
// handicap says. Those may be empty.
Conditionals ConditionalsOf(const Rbm& rbm, RowsView states, std::span<const float> handicaps = {},
                            const Execution& execution = {});

// The squared difference between each known value and its reconstruction, summed over all, and
// halved for a categorical variable, so that a wrong category costs 1.
double SquaredError(const Layer& layer, RowsView rows, ConstMatrixView reconstruction);

}  // namespace rbm
