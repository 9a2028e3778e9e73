#pragma once

#include "core/sample/mixture.h"
#include "core/train/loop/stages.h"

namespace rbm {

struct SearchResult {
  Rbm rbm;
  // Those of the training rows, if the weights of the modes were measured.
  Mixture clusters{};
};

// Trains one RBM, as the rest of a stage that has begun. Where the options allow, it compares
// several runs by their validation likelihood: more hidden units while they help, and more weight
// decay while a run overfits. `start` may be null.
// If the RBM `is_sampled`, and its epochs are left to the defaults, the weights of its modes are
// then corrected.
SearchResult SearchForRbm(Stages& stages, const TrainingData& data, const TrainingOptions& options,
                          const Rbm* start, bool is_sampled);

// The most memory that it takes for a recipe, besides the rows.
size_t SearchBytes(const Recipe& recipe, const Layer& visible);

}  // namespace rbm
