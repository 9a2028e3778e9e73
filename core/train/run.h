#pragma once

#include <functional>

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

struct RunResult {
  // The chosen checkpoint.
  Rbm rbm;
  TrainingSummary summary;
  double monitoring_seconds = 0;
};

// Called after every update, with the run as it stands.
using RunObserver = std::function<void(const RunResult&)>;

// The training loop. Keeps the best checkpoint, or the last of a run that has a fixed length and no
// validation. Throws if the run diverges.
RunResult RunRecipe(const Recipe& recipe, Rbm start, const TrainingData& data,
                    const RunObserver& observer, const Execution& execution);

}  // namespace rbm
