#pragma once

#include <span>
#include <vector>

#include "core/train/gradient.h"
#include "core/train/negative_phase.h"
#include "core/train/settings.h"

namespace rbm {

// Small random weights, under a visible layer that already has the data's rates.
Rbm InitialRbm(std::span<const float> visible_rates, size_t hidden_units, uint64_t seed);

// The same before any data has been seen.
Rbm UntrainedRbm(size_t visible_units, size_t hidden_units, uint64_t seed);

// All that one training step hands to the next.
struct LearnerState {
  LearnerState() = default;
  LearnerState(Rbm start, std::vector<float> rates);

  Rbm rbm;
  size_t steps = 0;
  NegativePhase negative_phase;

  // The data's means, strictly between 0 and 1, and a sliding mean of the hidden activity. They
  // centre the gradient; the parameters themselves always stay in the plain form.
  std::vector<float> visible_rates;
  std::vector<float> hidden_rates;

  // The optimizer's one number for each parameter.
  Matrix weight_memory;
  std::vector<float> visible_memory;
  std::vector<float> hidden_memory;

  // A sliding mean of the parameters, which is free of most of their sampling noise.
  Matrix mean_weights;
  std::vector<float> mean_visible_bias;
  std::vector<float> mean_hidden_bias;
};

// Takes training steps. One thread uses it at a time; a copy goes on independently.
class Learner {
 public:
  Learner(const Settings& settings, LearnerState state);

  // One step on a minibatch: statistics, then the update, at `rate_factor` times the learning rate.
  void Step(ConstBitsView batch, double rate_factor, const Execution& execution = {});

  // What has been learned: the sliding mean of the parameters, if the settings keep one.
  Rbm Result() const;

  const LearnerState& state() const { return state_; }
  LearnerState TakeState() && { return std::move(state_); }
  void set_visible_rates(std::vector<float> rates);

 private:
  void GatherStatistics(ConstBitsView batch, const Execution& execution);
  void Update(float rate, const Execution& execution);
  void Average();

  Settings settings_;
  LearnerState state_;

  Layer base_;
  Gradient gradient_;
  BitMatrix visible_;
  Matrix hidden_;
};

}  // namespace rbm
