#pragma once

#include <cstddef>
#include <cstdint>

namespace rbm {

enum class Sampler { kCd = 1, kPcd = 2, kPt = 3 };

enum class Optimizer {
  // Centred gradients, each divided by its recent root mean square.
  kRmsProp = 1,
  // The plain gradient, with momentum.
  kSgd = 2,
};

// Everything that decides what a training step does.
struct Settings {
  size_t batch_size = 0;
  Sampler sampler = Sampler::kPcd;
  // 0 for backpropagation, which has no chains.
  size_t gibbs_steps = 0;
  // Clamped Gibbs steps that fill in a batch's missing values, if it has any.
  size_t filling_steps = 0;
  size_t chains = 0;
  size_t temperatures = 0;
  Optimizer optimizer = Optimizer::kRmsProp;
  float learning_rate = 0;
  // The steps over which the rate rises from 0.
  size_t warm_up = 0;
  // RMSprop takes steps in proportion to gradients below this, so rare columns do not amplify their
  // noise.
  float epsilon = 1e-3F;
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
