#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/sample/mixture.h"
#include "core/sample/tempered.h"

namespace rbm {

inline constexpr size_t kMaxSampleSteps = 10'000'000;
inline constexpr size_t kMaxTemperatures = 256;

// Chains run in blocks of this many. Callers that cut a run at its multiples get the same result,
// bit for bit, as from one call.
inline constexpr size_t kSampleBlock = 256;

struct SampleOptions {
  RandomKey key{};
  size_t steps = 1000;
  // From 2 up, each chain is the cold end of a ladder of so many tempered chains.
  size_t temperatures = 0;
  // Divides the energy.
  float temperature = 1;
  // Every chain will be given a row to start from.
  bool has_start = false;
};

// Draws samples of a model by running independent Markov chains. It borrows the model, and its
// methods may be called from several threads.
class ChainSampler {
 public:
  virtual ~ChainSampler() = default;

  // Chains that are given no start will take one from these clusters, in their shares.
  void StartIn(const Layer& visible, const Mixture& clusters);

  // Runs the chains from number `first_chain` on, one for each row of `states`. With neither rows
  // in `start` nor clusters, the first half of the steps cools them from independent units. `means`
  // may be empty.
  void Sample(size_t first_chain, RowsView start, StatesView states, MatrixView means) const;

  // Between the rungs of a ladder, hottest first. Empty without parallel tempering.
  virtual std::vector<float> swap_rates() const { return {}; }

 protected:
  // Throws if an option is past its limits. `step_cost` is that of one chain.
  ChainSampler(const SampleOptions& options, size_t step_cost, Execution execution);
  virtual void SampleBlock(ChainStreams streams, RowsView start, StatesView states,
                           MatrixView means) const = 0;

  const SampleOptions& options() const { return options_; }
  const Execution& execution() const { return execution_; }

 private:
  SampleOptions options_;
  size_t step_cost_;
  Execution execution_;
  std::optional<Components> clusters_;
  std::vector<float> shares_;
};

// The RBM in which a model's block Gibbs chains run, and whose Z is the model's. In a deep model
// its visible layer is not that of the rows, and two functions lead there and back.
struct UndirectedPart {
  TemperedRbm path() const { return {*rbm, base}; }

  std::shared_ptr<const Rbm> rbm;
  Layer base;
  // For whole rows, values of the RBM's visible layer that go with them.
  std::function<States(RowsView, ChainStreams, const Execution&)> lift =
      [](RowsView rows, ChainStreams, const Execution&) { return States(rows); };
  // From states of that layer and their means to those of the rows. Both means may be empty. Null
  // if the layer is that of the rows.
  std::function<void(RowsView own_states, ConstMatrixView own_means, ChainStreams,
                     StatesView states, MatrixView means, const Execution&)>
      lower = nullptr;
};

// With parallel tempering, a short trial run here settles the spacing of the ladders.
std::unique_ptr<ChainSampler> MakeBlockGibbsSampler(UndirectedPart part,
                                                    const SampleOptions& options,
                                                    const Execution& execution);

}  // namespace rbm
