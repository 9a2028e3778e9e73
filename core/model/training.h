#pragma once

// From rows of unit values to a model. training_tables.h leads from a table to such rows.

#include "core/model/model.h"
#include "core/train/loop/stages.h"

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
  const Communicator* processes = &Alone();
  // Those that the rows were encoded by. Null for those of `start`, or else for plain bits.
  const Columns* columns = nullptr;
};

// How training is followed, and taken up again.
struct Supervision {
  TrainingObserver observer = [](const TrainingProgress& /*progress*/) {};
  // Where an earlier call with the same task stood, as in its progress.
  Checkpoint checkpoint{};
  // Is called if that turns out to be of another recipe or shape. Unless it throws, training then
  // starts over.
  std::function<void()> on_stale_checkpoint = [] {};
};

struct TrainedModel {
  Model model;
  TrainingSummary summary;
  double monitoring_seconds = 0;
};

// Throws what Train() would throw before its first update. Returns the most memory that it takes,
// besides the rows.
size_t CheckTask(const TrainingOptions& options, const Layer& visible, size_t train_rows,
                 size_t valid_rows, size_t labels, const Model* start);

// Fills in the defaults, and trains the kind of model that the options ask for. The result
// depends on the rows, the options, the number of processes and the instruction set
// alone.
TrainedModel Train(const TrainingTask& task, Supervision supervision = {},
                   const Execution& execution = {});

// The machine's upward pass, with a layer of labels on top that has yet to learn.
Classifier UntrainedClassifier(const Machine& machine, std::vector<std::string> labels,
                               uint64_t seed);

}  // namespace rbm
