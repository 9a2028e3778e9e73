#pragma once

#include "core/model/model.h"
#include "core/train/divergence.h"
#include "core/train/learner.h"

#include "core/train/row_set.h"
#include "core/train/summary.h"

namespace rbm {

// All that online training hands from one call to the next.
struct OnlineState {
  // As given, so that defaults are worked out again when later calls set others.
  TrainingOptions options;
  LearnerState learner;
  // Rows that wait for a full minibatch.
  Matrix pending{};
  // In full minibatches.
  size_t rows_seen = 0;
  // The latest of those rows, with their holes filled, to rank anomalies against. Row n of the
  // stream is at n modulo its size.
  States recent{};
  // Of those rows, and of made-up ones that stand for earlier training.
  MeanCounter means{};
  // The run began at a trained model.
  bool mature = false;
  // The first minibatch is yet to set the visible biases.
  bool untrained = false;
};

// Starts from the model's parameters. A trained model then moves gently, as late in a long run.
OnlineState StartOnline(const Model& model, bool untrained, const TrainingOptions& options);

// Learns from a stream of rows. The state advances by full minibatches only, so it does not depend
// on how the stream is cut into calls.
class OnlineTrainer {
 public:
  // `options` replace those of the state.
  OnlineTrainer(OnlineState state, const TrainingOptions& options);

  void Add(RowsView rows, const Execution& execution = {});

  // The model so far, with a provisional step on the rows that still wait. Throws if training has
  // diverged.
  Model Current(const Execution& execution = {}) const;

  TrainingSummary Summary() const;
  const Rbm& rbm() const { return learner_.state().rbm; }
  const Settings& settings() const { return settings_; }
  OnlineState TakeState() &&;

 private:
  void Step(RowsView batch, const Execution& execution);

  OnlineState state_;
  Settings settings_;
  DivergenceGuard guard_;
  Learner learner_;
};

}  // namespace rbm
