#pragma once

#include "core/train/options.h"

namespace rbm {

// The Markov chains that supply a likelihood gradient's samples.
struct ChainSettings {
  Sampler sampler = Sampler::kPcd;
  // Persistent chains, or ladders of them.
  size_t count = 0;
  size_t temperatures = 1;
  size_t gibbs_steps = 1;
  // Clamped Gibbs steps that fill in a batch's missing values, if it has any.
  size_t filling_steps = 0;
  // Of the rows that need them.
  double filled_share = 1;

  // A reservoir has ten, and is copied once.
  size_t StatesPerChain() const { return sampler == Sampler::kPtt ? 20 : temperatures; }
  // In a step with this many data rows.
  size_t Samples(size_t data_rows) const { return sampler == Sampler::kCd ? data_rows : count; }
};

// Everything that decides what a training step does.
struct Settings {
  size_t batch_size = 0;
  // Backpropagation has none.
  std::optional<ChainSettings> chains{};
  Optimizer optimizer = Optimizer::kRmsProp;
  float learning_rate = 0;
  // The steps over which the rate rises from 0.
  size_t warm_up = 0;
  // Added to RMSprop's root mean square.
  float epsilon = 0;
  float momentum = 0;
  float weight_decay = 0;
  float l1 = 0;
  // The mean activity that hidden units are pulled to, or 0 for none.
  float sparsity_target = 0;
  // The sliding mean of the parameters spans this share of the steps so far, up to `longest_mean`.
  float mean_share = 0;
  size_t longest_mean = SIZE_MAX;
  uint64_t seed = 0;
};

}  // namespace rbm
