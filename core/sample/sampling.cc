#include "core/sample/sampling.h"

#include <numeric>

#include "core/sample/parallel_tempering.h"

namespace rbm {

Layer BaseLayer(const Model& model) {
  if (!model.base_means.empty()) return LayerWithMeans(model.rbm.visible, model.base_means);
  // Each unit's field when every hidden unit is half on, kept from freezing.
  constexpr float kStrongest = 4;
  Layer base = model.rbm.visible;
  for (size_t i = 0; i < base.size(); ++i) {
    const std::span<const float> weights = model.rbm.weights.row(i);
    const float field = base.bias[i] + std::accumulate(weights.begin(), weights.end(), 0.0F) / 2;
    base.bias[i] = std::clamp(field, -kStrongest, kStrongest);
  }
  return base;
}

ModelSampler::ModelSampler(const Model& model, size_t steps, size_t temperatures, RandomKey key,
                           const Execution& execution)
    : rbm_(model.rbm), base_(BaseLayer(model)), steps_(steps), key_(key), execution_(execution) {
  if (steps < 1 || steps > kMaxSampleSteps) {
    Reject("steps must be from 1 to {}, not {}", kMaxSampleSteps, steps);
  }
  if (temperatures > kMaxTemperatures) {
    Reject("temperatures must be at most {}, not {}", kMaxTemperatures, temperatures);
  }
  if (temperatures < 2) return;

  constexpr size_t kTrialLadders = 16;
  constexpr size_t kTrialSteps = 500;
  constexpr size_t kStepsBetweenAdaptations = 40;
  const TemperedRbm path(rbm_, base_);
  const ChainStreams streams{key.With(Purpose::kMonitor)};
  States start = rbm_.visible.MakeStates(kTrialLadders);
  path.DrawFromBase(streams, start.view());
  Ladders trial(start.view(), temperatures);
  for (size_t step = 1; step <= kTrialSteps; ++step) {
    execution.ThrowIfCancelled();
    trial.Step(path, step, streams, execution);
    if (step % kStepsBetweenAdaptations == 0 && step + 100 <= kTrialSteps) trial.Adapt();
  }
  betas_ = trial.betas;
  swap_rates_ = trial.SwapRates();
}

void ModelSampler::Sample(size_t first_chain, RowsView start, StatesView states,
                          MatrixView means) const {
  const size_t cost = states.rows() * steps_ * rbm_.visible.size() * rbm_.hidden.size();
  execution_.ParallelFor(CeilDiv(states.rows(), kSampleBlock), cost, [&](size_t block) {
    const size_t first = block * kSampleBlock;
    const size_t count = std::min(kSampleBlock, states.rows() - first);
    SampleBlock({key_, first_chain + first}, start.empty() ? start : start.Slice(first, count),
                states.Slice(first, count), means.empty() ? means : means.Slice(first, count));
  });
}

void ModelSampler::SampleBlock(ChainStreams streams, RowsView start, StatesView states,
                               MatrixView means) const {
  const TemperedRbm path(rbm_, base_);
  size_t steps = steps_;
  if (start.empty()) {
    AnnealFromBase(path, steps / 2, streams, states, execution_);
    steps -= steps / 2;
    start = states;
  }
  if (!betas_.empty() && steps > 2) {
    // Plain steps at both ends turn the start into states, and the end into means.
    RunGibbs(rbm_, start, 1, streams.With(Purpose::kChainStart).With(Purpose::kSwap), states, {},
             execution_);
    Ladders ladders(states, betas_.size());
    ladders.betas = betas_;
    for (size_t step = 0; step + 2 < steps; ++step) {
      execution_.ThrowIfCancelled();
      ladders.Step(path, step, streams.With(Purpose::kSwap), execution_);
    }
    ladders.CopyColdest(states);
    start = states;
    steps = 1;
  }
  RunGibbs(rbm_, start, steps, streams, states, means, execution_);
}

}  // namespace rbm
