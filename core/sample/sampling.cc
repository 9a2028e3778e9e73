#include "core/sample/sampling.h"

#include "core/sample/parallel_tempering.h"

namespace rbm {
namespace {

class BlockGibbsSampler : public ChainSampler {
 public:
  BlockGibbsSampler(UndirectedPart part, const SampleOptions& options, const Execution& execution)
      : ChainSampler(options, StepCost(*part.rbm), execution), part_(std::move(part)) {
    if (options.temperature != 1)
      Reject("this kind of model takes no temperature, and is sampled at 1");
    if (options.temperatures < 2) return;
    constexpr size_t kTrialLadders = 16;
    constexpr size_t kTrialSteps = 500;
    constexpr size_t kStepsBetweenAdaptations = 40;
    const TemperedRbm path = part_.path();
    const ChainStreams streams{options.key.With(Purpose::kMonitor)};
    States start = path.rbm().visible.MakeStates(kTrialLadders);
    path.DrawFromBase(streams, start.view());
    Ladders trial(start.view(), options.temperatures);
    for (size_t step = 1; step <= kTrialSteps; ++step) {
      execution.ThrowIfCancelled();
      trial.Step(path, step, streams, execution);
      if (step % kStepsBetweenAdaptations == 0 && step + 100 <= kTrialSteps) trial.Adapt();
    }
    betas_ = trial.betas;
    swap_rates_ = trial.SwapRates();
  }

  std::vector<float> swap_rates() const override { return swap_rates_; }

 private:
  void SampleBlock(ChainStreams streams, RowsView start, StatesView states,
                   MatrixView means) const override {
    if (!part_.lower) return RunChains(streams, start, states, means);
    const States lifted = start.empty() ? States() : part_.lift(start, streams, execution());
    States own_states = part_.rbm->visible.MakeStates(states.rows());
    Matrix own_means(means.rows, own_states.cols());
    RunChains(streams, lifted.view(), own_states.view(), own_means.view());
    part_.lower(own_states.view(), own_means.view(), streams, states, means, execution());
  }

  void RunChains(ChainStreams streams, RowsView start, StatesView states, MatrixView means) const {
    const TemperedRbm path = part_.path();
    size_t steps = options().steps;
    if (start.empty()) {
      AnnealFromBase(path, steps / 2, streams, states, execution());
      steps -= steps / 2;
      start = states;
    }
    if (!betas_.empty() && steps > 2) {
      // Plain steps at both ends turn the start into states, and the end into means.
      RunGibbs(path.rbm(), start, 1, streams.With(Purpose::kChainStart).With(Purpose::kSwap),
               states, {}, execution());
      Ladders ladders(states, betas_.size());
      ladders.betas = betas_;
      for (size_t step = 0; step + 2 < steps; ++step) {
        execution().ThrowIfCancelled();
        ladders.Step(path, step, streams.With(Purpose::kSwap), execution());
      }
      ladders.CopyColdest(states);
      start = states;
      steps = 1;
    }
    RunGibbs(path.rbm(), start, steps, streams, states, means, execution());
  }

  UndirectedPart part_;
  std::vector<float> betas_;
  std::vector<float> swap_rates_;
};

}  // namespace

ChainSampler::ChainSampler(const SampleOptions& options, size_t step_cost, Execution execution)
    : options_(options), step_cost_(step_cost), execution_(std::move(execution)) {
  if (options.steps < 1 || options.steps > kMaxSampleSteps)
    Reject("steps must be from 1 to {}, not {}", kMaxSampleSteps, options.steps);
  if (options.temperatures > kMaxTemperatures)
    Reject("temperatures must be at most {}, not {}", kMaxTemperatures, options.temperatures);
  if (options.temperature != 0 && !(options.temperature >= 1e-6F && options.temperature <= 1e6F))
    Reject("the temperature must be 0, or from 0.000001 to 1000000, not {}", options.temperature);
}

void ChainSampler::StartIn(const Layer& visible, const Mixture& clusters) {
  clusters_.emplace(visible, clusters);
  shares_ = clusters.shares;
}

void ChainSampler::Sample(size_t first_chain, RowsView start, StatesView states,
                          MatrixView means) const {
  const size_t cost = states.rows() * options_.steps * step_cost_;
  execution_.ParallelFor(CeilDiv(states.rows(), kSampleBlock), cost, [&](size_t block) {
    const size_t first = block * kSampleBlock;
    const size_t count = std::min(kSampleBlock, states.rows() - first);
    States drawn;
    if (start.empty() && clusters_) {
      drawn = DrawFromMixture(*clusters_, shares_, count, options_.key.With(Purpose::kChainStart),
                              first_chain + first);
    }
    SampleBlock({options_.key, first_chain + first},
                start.empty() ? RowsView(drawn.view()) : start.Slice(first, count),
                states.Slice(first, count), means.empty() ? means : means.Slice(first, count));
  });
}

std::unique_ptr<ChainSampler> MakeBlockGibbsSampler(UndirectedPart part,
                                                    const SampleOptions& options,
                                                    const Execution& execution) {
  return std::make_unique<BlockGibbsSampler>(std::move(part), options, execution);
}

}  // namespace rbm
