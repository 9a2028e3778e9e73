#pragma once

#include <functional>

#include "core/train/loop/objective.h"
#include "core/train/recipe.h"

namespace rbm {

// How far a run has come. With its objective's blocks and chains, this is all that it needs to go
// on.
struct RunState {
  // The recipe and the shapes that it was begun with, as text.
  std::string plan;
  // Each block's values at the chosen point of the curve.
  std::vector<Parameters> result;
  TrainingSummary summary;
  double monitoring_seconds = 0;
  Schedule schedule;
  bool ended = false;
};

// The training loop, for every kind of model: gradients, their mean over the processes, an update.
// Goes on from `run` and the objective as they stand, and calls `observer` after every update.
// Keeps the best point of the curve, or the last if the recipe says so or the run has a fixed
// length and no validation. Throws if the run diverges.
void RunRecipe(const Recipe& recipe, const TrainingData& data, Objective& objective, RunState& run,
               const std::function<void()>& observer, const Execution& execution);

}  // namespace rbm
