#pragma once

#include "core/train/run.h"

namespace rbm {

struct TrainingTask {
  RowSet train;
  // If it is empty, some of `train` is held out.
  RowSet valid{};
  // The parameters to go on from, if any.
  const Rbm* start = nullptr;
  TrainingOptions options{};
};

struct TrainingProgress {
  // From 0 to 1, never falling.
  double fraction;
  const TrainingSummary& summary;
  double monitoring_seconds;
};

struct TrainedModel {
  Rbm rbm;
  std::vector<float> base_rates;
  TrainingSummary summary;
  double monitoring_seconds = 0;
};

// Throws what Train() would throw before its first update, without reading a row.
void CheckTask(const TrainingTask& task);

// Fills in the defaults and trains. Where the options allow, it compares several runs by their
// validation likelihood: more hidden units while they help, and more weight decay while a run
// overfits. The result depends on the rows, the options and the instruction set alone.
TrainedModel Train(TrainingTask task, const std::function<void(const TrainingProgress&)>& observer,
                   const Execution& execution = {});

}  // namespace rbm
