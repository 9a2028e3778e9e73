#pragma once

#include <functional>

#include "core/evaluate/ais.h"
#include "core/train/learner.h"
#include "core/train/recipe.h"
#include "core/train/row_set.h"
#include "core/train/summary.h"

namespace rbm {

struct TrainingData {
  RowSet train;
  // May be empty.
  RowSet valid;
  std::vector<float> base_means;
};

// A run as it stands, but for its learner.
struct RunState {
  // The chosen checkpoint.
  Rbm rbm;
  TrainingSummary summary;
  double monitoring_seconds = 0;
  Schedule schedule;
  bool ended = false;
};

// Called after every update.
using RunObserver = std::function<void(const LearnerState&)>;

// The training loop. Goes on from `run` and `learner_state`, which an observer may have seen in an
// earlier call. Keeps the best checkpoint, or the last of a run that has a fixed length and no
// validation. Throws if the run diverges.
void RunRecipe(const Recipe& recipe, const TrainingData& data, RunState& run,
               LearnerState learner_state, const RunObserver& observer, const Execution& execution);

}  // namespace rbm
