#pragma once

#include "core/train/loop/stages.h"

namespace rbm {

// Trains one RBM, as the rest of a stage that has begun. Where the options allow, it compares
// several runs by their validation likelihood: more hidden units while they help, more weight decay
// while a run overfits, and parallel tempering if its chains do not mix. `start` may be null.
// If the RBM `is_sampled`, and its epochs are left to the defaults, the weights of its modes are
// then corrected.
Rbm SearchForRbm(Stages& stages, const TrainingData& data, const TrainingOptions& options,
                 const Rbm* start, bool is_sampled);

// The most memory that it takes for a recipe, besides the rows.
size_t SearchBytes(const Recipe& recipe, const Layer& visible);

}  // namespace rbm
