#pragma once

#include "core/train/optimizer/parameters.h"

namespace rbm {

// Moves each block up its gradient, at `rate_factor` times the learning rate, and uses the gradient
// up. `step` counts the updates before this one.
void ApplyGradients(const Settings& settings, size_t step, double rate_factor,
                    std::span<const ParameterBlock> blocks, const Execution& execution = {});

}  // namespace rbm
