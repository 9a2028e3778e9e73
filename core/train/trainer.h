#pragma once

#include "core/model/model.h"
#include "core/train/course.h"

namespace rbm {

struct TrainingTask {
  // This process's share, as is `valid`.
  RowSet train;
  // If it is empty, some of `train` is held out.
  RowSet valid{};
  // The model to go on from, if any.
  const Model* start = nullptr;
  TrainingOptions options{};
  // What the rows' labels stand for. Empty if they have none, and those of `start` if it has some.
  std::vector<std::string> labels{};
  Resumption earlier{};
  const Team* team = &Alone();
};

struct TrainedModel {
  // Without its columns.
  Model model;
  TrainingSummary summary;
  double monitoring_seconds = 0;
};

// Throws what Train() would throw before its first update. Returns the most memory that it takes,
// besides the rows.
size_t CheckTask(const TrainingOptions& options, const Layer& visible, size_t train_rows,
                 size_t valid_rows, size_t labels, const Model* start);

// Fills in the defaults, and trains the kind of model that the options ask for. The result depends
// on the rows, the options, the team's size and the instruction set alone.
TrainedModel Train(TrainingTask task, const TrainingObserver& observer,
                   const Execution& execution = {});

}  // namespace rbm
