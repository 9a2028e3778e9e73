#pragma once

// The units of an ordered variable are the levels of one number, and each has its own weights.
// Learned one by one, they would each need all the rows that one weight does. So their gradient is
// multiplied by the covariance of a Gaussian process over the levels. Together with weight decay,
// that makes the process the weights' prior: a trend across the column is learned first and most
// freely, then steps and bumps, and last what sets a level apart from its neighbours.

#include "core/layers/layer.h"

namespace rbm {

bool HasOrderedUnits(const Layer& layer);

// `gradient` has a row for each unit of the layer, and `means` are those of the training rows.
void SmoothOverLevels(const Layer& layer, std::span<const float> means, Matrix& gradient,
                      const Execution& execution = {});

}  // namespace rbm
