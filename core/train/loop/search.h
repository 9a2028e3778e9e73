#pragma once

#include "core/train/loop/stages.h"

namespace rbm {

// Trains one RBM, as the rest of a stage that has begun. Where the options allow, it compares
// several runs by their validation likelihood: more hidden units while they help, more weight decay
// while a run overfits, and parallel tempering if its chains do not mix. `start` may be null.
Rbm SearchForRbm(Stages& stages, const TrainingData& data, const TrainingOptions& options,
                 const Rbm* start);

}  // namespace rbm
