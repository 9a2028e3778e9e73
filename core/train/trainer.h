#pragma once

#include <deque>

#include "core/model/model.h"
#include "core/train/run.h"

namespace rbm {

struct TrainingTask {
  RowSet train;
  // If it is empty, some of `train` is held out.
  RowSet valid{};
  // The parameters to go on from, if any.
  const Rbm* start = nullptr;
  TrainingOptions options{};
  // To go on where an earlier call with the same task stood: as in its TrainingProgress.
  std::deque<RunState> runs{};
  LearnerState learner{};
};

struct TrainingProgress {
  // From 0 to 1, never falling.
  double fraction;
  const TrainingSummary& summary;
  double monitoring_seconds;
  // The runs so far, and the learner of the last. Null where there is nothing to go on from.
  const std::deque<RunState>* runs = nullptr;
  const LearnerState* learner = nullptr;
};

struct TrainedModel {
  // Without its columns.
  Model model;
  TrainingSummary summary;
  double monitoring_seconds = 0;
};

// Throws what Train() would throw before its first update. Returns the recipe of its first run.
Recipe CheckTask(TrainingOptions options, const Layer& visible, size_t train_rows,
                 size_t valid_rows, const Rbm* start);

// Fills in the defaults and trains. Where the options allow, it compares several runs by their
// validation likelihood: more hidden units while they help, more weight decay while a run overfits,
// and parallel tempering if its chains do not mix. The result depends on the rows, the options and
// the instruction set alone.
TrainedModel Train(TrainingTask task, const std::function<void(const TrainingProgress&)>& observer,
                   const Execution& execution = {});

}  // namespace rbm
