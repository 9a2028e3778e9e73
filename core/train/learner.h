#pragma once

#include <span>
#include <vector>

#include "core/kernels/weight_update.h"
#include "core/train/gradient.h"
#include "core/train/negative_phase.h"
#include "core/train/settings.h"

namespace rbm {

// Small random weights between layers of the given types. The visible one already has the means.
Rbm InitialRbm(const Layer& visible, std::span<const float> visible_means, const Layer& hidden,
               uint64_t seed);

// The same before any data has been seen.
inline Rbm UntrainedRbm(const Layer& visible, const Layer& hidden, uint64_t seed) {
  return InitialRbm(visible, NeutralMeans(visible), hidden, seed);
}

// All that one training step hands to the next.
struct LearnerState {
  LearnerState() = default;
  LearnerState(Rbm start, std::vector<float> means);

  Rbm rbm;
  size_t steps = 0;
  NegativePhase negative_phase;

  // The data's means, and a sliding mean of the hidden activity. They
  // centre the gradient; the parameters themselves always stay in the plain form.
  std::vector<float> visible_means;
  std::vector<float> hidden_means;

  // The optimizer's one number for each parameter.
  Matrix weight_memory;
  std::vector<float> visible_memory;
  std::vector<float> hidden_memory;
  std::vector<float> precision_memory;

  // A sliding mean of the parameters, which is free of most of their sampling noise.
  Matrix mean_weights;
  std::vector<float> mean_visible_bias;
  std::vector<float> mean_hidden_bias;
  std::vector<float> mean_precision;
};

// Takes training steps. One thread uses it at a time; a copy goes on independently.
class Learner {
 public:
  Learner(const Settings& settings, LearnerState state);

  // One step on a minibatch: statistics, then the update, at `rate_factor` times the learning rate.
  void Step(RowsView batch, double rate_factor, const Execution& execution = {});

  // Its two halves. `hidden_means` replace the RBM's own for the batch, unless they are empty.
  // Other kinds of model fill in the gradient by themselves.
  void Gather(RowsView batch, ConstMatrixView hidden_means, const Execution& execution);
  Gradient& gradient() { return gradient_; }
  void Apply(double rate_factor, const Execution& execution);

  // What has been learned: the sliding mean of the parameters, if the settings keep one.
  Rbm Result() const;

  // The last step's rows, with their holes filled.
  RowsView last_batch() const { return visible_.view().Slice(0, batch_rows_); }

  const LearnerState& state() const { return state_; }
  LearnerState TakeState() && { return std::move(state_); }
  // Goes on from a later state of the same run.
  void Restore(LearnerState state) { state_ = std::move(state); }
  States& chains() { return state_.negative_phase.chains; }
  void set_visible_means(std::vector<float> means);
  // These stay zero.
  void set_absent_weights(std::vector<WeightBlock> blocks) { absent_ = std::move(blocks); }

 private:
  void ClearAbsent(const WeightUpdate* before);

  void Update(float rate, const Execution& execution);
  void UpdatePrecisions(const StepRule& rule);
  void Average();

  Settings settings_;
  LearnerState state_;

  Layer base_;
  Gradient gradient_;
  std::vector<WeightBlock> absent_;
  States visible_;
  Matrix hidden_;
  size_t batch_rows_ = 0;
};

}  // namespace rbm
