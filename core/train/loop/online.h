#pragma once

#include "core/sample/mixture.h"
#include "core/train/data/row_set.h"
#include "core/train/loop/divergence.h"
#include "core/train/optimizer/likelihood_gradient.h"
#include "core/train/summary.h"

namespace rbm {

// All that online training hands from one call to the next.
struct OnlineState {
  // As given, so that defaults are worked out again when later calls set others.
  TrainingOptions options;
  Trainable<Rbm> rbm;
  NegativePhase chains{};
  size_t steps = 0;
  // Rows that wait for a full minibatch.
  Matrix pending{};
  // In full minibatches.
  size_t rows_seen = 0;
  // The latest of those rows, with their holes filled, to rank anomalies against. Row n of the
  // stream is at n modulo its size.
  States recent{};
  // Of those rows, and of made-up ones that stand for earlier training.
  MeanCounter means{};
  // Of the first `clustered_rows` of the stream, and of earlier training.
  Mixture clusters{};
  size_t clustered_rows = 0;
  // The run began at a trained model, which then moves gently, as late in a long run.
  bool mature = false;
  // The first minibatch is yet to set the visible biases.
  bool untrained = false;
};

// The means and the clusters are those of the RBM's training rows, or empty if they are not known.
OnlineState StartOnline(const Rbm& rbm, std::span<const float> visible_means, Mixture clusters,
                        bool untrained, const TrainingOptions& options);

// Trains an RBM on a stream of rows. The state advances by full minibatches only, so it does not
// depend on how the stream is cut into calls. One thread uses it at a time, and a copy goes on
// independently.
class OnlineTrainer {
 public:
  struct Result {
    Rbm rbm;
    std::vector<float> visible_means;
    Mixture clusters;
    // None if there are too few to rank against.
    States recent_rows;
  };

  // `options` replace those of the state.
  OnlineTrainer(OnlineState state, const TrainingOptions& options);

  void Add(RowsView rows, const Execution& execution = {});
  // Adds all the rows but the first `done`, in a random order: files are often sorted, and a pass
  // in that order would end knowing only their last part. Calls `observer` with the rows done so
  // far. `key` settles the order.
  void AddShuffled(RowSet rows, size_t done, RandomKey key,
                   const std::function<void(size_t)>& observer, const Execution& execution);
  // A key for that, which differs from pass to pass.
  RandomKey ShuffleKey() const;

  // With a provisional step on the rows that still wait. Throws if training has diverged.
  Result Current(const Execution& execution = {});

  TrainingSummary Summary() const;
  const Settings& settings() const { return settings_; }
  const OnlineState& state() const { return state_; }

 private:
  void Step(RowsView batch, const Execution& execution);
  void UpdateClusters(const Execution& execution);

  OnlineState state_;
  Settings settings_;
  DivergenceGuard guard_;
};

}  // namespace rbm
