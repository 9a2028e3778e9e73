#include "core/sample/sampling.h"

#include "core/sample/parallel_tempering.h"

namespace rbm {

ModelSampler::ModelSampler(const Model& model, size_t steps, size_t temperatures, RandomKey key,
                           const Execution& execution, float temperature)
    : model_(model), steps_(steps), temperature_(temperature), key_(key), execution_(execution) {
  RequireDistribution(model, "samples");
  if (steps < 1 || steps > kMaxSampleSteps) {
    Reject("steps must be from 1 to {}, not {}", kMaxSampleSteps, steps);
  }
  if (temperatures > kMaxTemperatures) {
    Reject("temperatures must be at most {}, not {}", kMaxTemperatures, temperatures);
  }
  if (temperature != 0 && !(temperature >= 1e-6F && temperature <= 1e6F))
    Reject("the temperature must be 0, or from 0.000001 to 1000000, not {}", temperature);
  if (model.kind == ModelKind::kBm) {
    if (temperatures > 1)
      Reject("parallel tempering needs layers; a bm's chains are annealed instead");
    sites_.emplace(model);
    return;
  }
  if (temperature != 1) Reject("only a bm takes a temperature; other kinds are sampled at 1");
  part_.emplace(model);
  if (temperatures < 2) return;

  constexpr size_t kTrialLadders = 16;
  constexpr size_t kTrialSteps = 500;
  constexpr size_t kStepsBetweenAdaptations = 40;
  const TemperedRbm path = part_->path();
  const ChainStreams streams{key.With(Purpose::kMonitor)};
  States start = path.rbm().visible.MakeStates(kTrialLadders);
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
  const size_t cost =
      states.rows() * steps_ * (sites_ ? sites_->SweepCost() : StepCost(part_->rbm()));
  execution_.ParallelFor(CeilDiv(states.rows(), kSampleBlock), cost, [&](size_t block) {
    const size_t first = block * kSampleBlock;
    const size_t count = std::min(kSampleBlock, states.rows() - first);
    SampleBlock({key_, first_chain + first}, start.empty() ? start : start.Slice(first, count),
                states.Slice(first, count), means.empty() ? means : means.Slice(first, count));
  });
}

void ModelSampler::SampleBlock(ChainStreams streams, RowsView start, StatesView states,
                               MatrixView means) const {
  if (sites_) return RunSiteChains(streams, start, states, means);
  if (model_.upper.empty()) return RunBlockChains(streams, start, states, means);
  const States lifted = start.empty() ? States() : part_->Lift(start, streams, execution_);
  States own_states = part_->rbm().visible.MakeStates(states.rows());
  Matrix own_means(means.rows, own_states.cols());
  RunBlockChains(streams, lifted.view(), own_states.view(), own_means.view());
  part_->Lower(own_states.view(), own_means.view(), streams, states, means, execution_);
}

void ModelSampler::RunSiteChains(ChainStreams streams, RowsView start, StatesView states,
                                 MatrixView means) const {
  constexpr size_t kStepsToSettle = 20;
  const Matrix given = ToMatrix(start);
  const size_t units = states.cols();
  execution_.ParallelFor(
      states.rows(), states.rows() * steps_ * sites_->SweepCost(), [&](size_t r) {
        SiteChain chain(*sites_, start.empty() ? std::span<const float>() : given.row(r),
                        streams.key.With(streams.first_chain + r));
        const size_t cooling = start.empty() ? steps_ / 2 : kStepsToSettle;
        for (size_t step = 1; step <= cooling; ++step) {
          execution_.ThrowIfCancelled();
          chain.Sweep(static_cast<float>(step) / cooling);
        }
        chain.Release();
        for (size_t step = start.empty() ? cooling + 1 : 1; step < steps_; ++step) {
          execution_.ThrowIfCancelled();
          if (!chain.SweepAt(temperature_) && temperature_ == 0) break;
        }
        std::vector<float> chances(chain.state().size());
        chain.SweepAt(temperature_, chances);
        CopyRows(ConstMatrixView{chain.state().data(), 1, units, 0}, states.Slice(r, 1));
        if (!means.empty()) std::copy_n(chances.begin(), units, means.row(r).begin());
      });
}

void ModelSampler::RunBlockChains(ChainStreams streams, RowsView start, StatesView states,
                                  MatrixView means) const {
  const TemperedRbm path = part_->path();
  size_t steps = steps_;
  if (start.empty()) {
    AnnealFromBase(path, steps / 2, streams, states, execution_);
    steps -= steps / 2;
    start = states;
  }
  if (!betas_.empty() && steps > 2) {
    // Plain steps at both ends turn the start into states, and the end into means.
    RunGibbs(path.rbm(), start, 1, streams.With(Purpose::kChainStart).With(Purpose::kSwap), states,
             {}, execution_);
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
  RunGibbs(path.rbm(), start, steps, streams, states, means, execution_);
}

}  // namespace rbm
