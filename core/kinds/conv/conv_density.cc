#include "core/kinds/conv/conv_density.h"

#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"
#include "core/kinds/conv/chains.h"
#include "core/kinds/conv/holes.h"

namespace rbm {
namespace {

class ConvSampler : public ChainSampler {
 public:
  ConvSampler(const ConvRbm& rbm, const Layer& base, const SampleOptions& options,
              const Execution& execution)
      : ChainSampler(options, ConvStepCost(rbm.shape()), execution), rbm_(rbm), base_(base) {
    if (options.temperature != 1 || options.temperatures > 1)
      Reject("a conv is sampled by plain Gibbs chains, without a temperature or tempering");
  }

 private:
  void SampleBlock(ChainStreams streams, RowsView start, StatesView states,
                   MatrixView means) const override {
    ConvChains chains = start.empty()
                            ? ConvChains::FromBase(rbm_, base_, states.rows(), streams, execution())
                            : ConvChains(rbm_, base_, start, streams, execution());
    const size_t cooling = start.empty() ? options().steps / 2 : 0;
    chains.Anneal(cooling);
    chains.Run(options().steps - cooling, means);
    CopyRows(chains.visible(), states);
  }

  const ConvRbm& rbm_;
  const Layer& base_;
};

}  // namespace

ConvDensity::ConvDensity(const ConvRbm& rbm, std::span<const float> base_means)
    : rbm_(rbm),
      knows_means_(!base_means.empty()),
      base_(knows_means_ ? LayerWithMeans(rbm.visible(), base_means) : rbm.visible()) {}

std::vector<double> ConvDensity::FreeEnergies(RowsView rows, std::optional<RandomKey> key,
                                              size_t first_row, const Execution& execution) const {
  std::vector<double> energies(rows.rows());
  Marginalize(rbm_, base_, rows, {.free_energies = energies, .key = key, .first_row = first_row},
              execution);
  return energies;
}

bool ConvDensity::CanEnumerate() const {
  constexpr double kMostStates = 1 << 20;
  return CountStates(rbm_.visible().Variables()) <= kMostStates;
}

double ConvDensity::ExactLogPartition(const Execution& execution) const {
  constexpr size_t kBlockRows = 1024;
  const std::vector<Group> variables = rbm_.visible().Variables();
  std::vector<double> sums;
  ForEachBlock(static_cast<size_t>(CountStates(variables)), kBlockRows,
               [&](size_t first, size_t count) {
                 Matrix rows(count, rbm_.visible().size());
                 for (size_t r = 0; r < count; ++r)
                   ForEachUnitOn(variables, first + r, [&](size_t unit) { rows(r, unit) = 1; });
                 std::vector<double> weights = FreeEnergy(rbm_, rows.view(), execution);
                 std::ranges::transform(weights, weights.begin(), std::negate());
                 sums.push_back(LogSumExp(weights));
               });
  return LogSumExp(sums);
}

LogPartition ConvDensity::AnnealFromBase(const Layer& base, RowsView rows, RandomKey key,
                                         const Execution& execution) const {
  const auto run = [&](auto... arguments) {
    return TwoWayAis(rbm_, base, arguments..., execution);
  };
  return EstimatePartition(run, ConvStepCost(rbm_.shape()), rows, key);
}

LogPartition ConvDensity::Anneal(RowsView rows, std::span<const float> means, RandomKey key,
                                 const Execution& execution) const {
  return AnnealFromBase(knows_means_ ? base_ : LayerWithMeans(rbm_.visible(), means), rows, key,
                        execution);
}

LogPartition ConvDensity::AnnealFrom(const LogPartitionBound& mode, RandomKey key,
                                     const Execution& execution) const {
  const ModeStart start(rbm_.visible(), mode, key);
  return AnnealFromBase(start.base, start.states.view(), key, execution);
}

// The hidden units are summed out at the visible means, which is the best that independent blocks
// can do. Every sweep raises the bound.
LogPartitionBound ConvDensity::Bound(RowsView rows, const Execution& execution) const {
  constexpr size_t kSweeps = 4;
  const Layer& visible = rbm_.visible();
  LogPartitionBound best;
  RowPass pass(rbm_);
  Matrix fields(1, visible.size());
  Matrix means(1, visible.size());
  for (size_t r = 0; r < rows.rows(); ++r) {
    execution.ThrowIfCancelled();
    pass.Take(rows, r);
    for (size_t sweep = 0; sweep < kSweeps; ++sweep) {
      pass.Pool({.means = &pass.hidden()});
      pass.Descend(fields.row(0));
      visible.Activate(fields.view(), {.means = means.view()});
      pass.Take(means.view(), 0);
    }
    best.Raise(EntropyLessOwnEnergy(visible, fields.row(0), means.row(0)) + pass.LogNormalizer(),
               means.row(0));
  }
  return best;
}

std::unique_ptr<ChainSampler> ConvDensity::MakeSampler(const SampleOptions& options,
                                                       const Execution& execution) const {
  return std::make_unique<ConvSampler>(rbm_, base_, options, execution);
}

}  // namespace rbm
