#pragma once

#include <optional>
#include <vector>

#include "core/sample/single_site.h"
#include "core/sample/undirected_part.h"

namespace rbm {

inline constexpr size_t kDefaultSampleSteps = 1000;
inline constexpr size_t kMaxSampleSteps = 10'000'000;
inline constexpr size_t kMaxTemperatures = 256;

// Chains run in blocks of this many. Callers that cut a run at its multiples get the same result,
// bit for bit, as from one call.
inline constexpr size_t kSampleBlock = 256;

// Draws samples from a borrowed model.
class ModelSampler {
 public:
  // With `temperatures` from 2 up, each chain is the cold end of a ladder, whose spacing a short
  // trial run settles here. `temperature` divides the energy of a bm.
  ModelSampler(const Model& model, size_t steps, size_t temperatures, RandomKey key,
               const Execution& execution = {}, float temperature = 1);

  // Runs the chains from number `first_chain` on, one for each row of `states`. If `start` has no
  // rows, the first half of the steps cools them from the base. `means` may be empty.
  void Sample(size_t first_chain, RowsView start, StatesView states, MatrixView means) const;

  // Of the trial run, hottest first.
  const std::vector<float>& swap_rates() const { return swap_rates_; }

 private:
  void SampleBlock(ChainStreams streams, RowsView start, StatesView states, MatrixView means) const;

  void RunBlockChains(ChainStreams streams, RowsView start, StatesView states,
                      MatrixView means) const;
  void RunSiteChains(ChainStreams streams, RowsView start, StatesView states,
                     MatrixView means) const;

  const Model& model_;
  // One or the other.
  std::optional<UndirectedPart> part_;
  std::optional<Sites> sites_;
  size_t steps_;
  float temperature_;
  RandomKey key_;
  Execution execution_;
  std::vector<float> betas_;
  std::vector<float> swap_rates_;
};

}  // namespace rbm
