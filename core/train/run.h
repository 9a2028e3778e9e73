#pragma once

#include <functional>

#include "core/train/trainee.h"

namespace rbm {

// A run as it stands, but for its learners.
struct RunState {
  // Each learner's parameters at the chosen checkpoint.
  std::vector<Rbm> result;
  TrainingSummary summary;
  double monitoring_seconds = 0;
  Schedule schedule;
  bool ended = false;
};

// The training loop, for every kind of model. Goes on from `run` and the trainee as they stand, and
// calls `observer` after every update. Keeps the best checkpoint, or the last of a run that has a
// fixed length and no validation. Throws if the run diverges.
void RunRecipe(const Recipe& recipe, const TrainingData& data, Trainee& trainee, RunState& run,
               const std::function<void()>& observer, const Execution& execution);

}  // namespace rbm
