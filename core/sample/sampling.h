#pragma once

#include <vector>

#include "core/model/model.h"
#include "core/sample/gibbs.h"

namespace rbm {

inline constexpr size_t kDefaultSampleSteps = 1000;
inline constexpr size_t kMaxSampleSteps = 10'000'000;
inline constexpr size_t kMaxTemperatures = 256;

// Chains run in blocks of this many. Callers that cut a run at its multiples get the same result,
// bit for bit, as from one call.
inline constexpr size_t kSampleBlock = 256;

// The independent units that tempering starts from: the training data's means, or a guess at them.
Layer BaseLayer(const Model& model);

// Draws samples from a borrowed model.
class ModelSampler {
 public:
  // With `temperatures` from 2 up, each chain is the cold end of a ladder, whose spacing a short
  // trial run settles here.
  ModelSampler(const Model& model, size_t steps, size_t temperatures, RandomKey key,
               const Execution& execution = {});

  // Runs the chains from number `first_chain` on, one for each row of `states`. If `start` has no
  // rows, the first half of the steps cools them from the base. `means` may be empty.
  void Sample(size_t first_chain, RowsView start, StatesView states, MatrixView means) const;

  // Of the trial run, hottest first.
  const std::vector<float>& swap_rates() const { return swap_rates_; }

 private:
  void SampleBlock(ChainStreams streams, RowsView start, StatesView states, MatrixView means) const;

  const Rbm& rbm_;
  Layer base_;
  size_t steps_;
  RandomKey key_;
  Execution execution_;
  std::vector<float> betas_;
  std::vector<float> swap_rates_;
};

}  // namespace rbm
