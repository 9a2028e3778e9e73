#include "core/train/optimizer/negative_phase.h"

namespace rbm {
namespace {

constexpr size_t kStepsBetweenAdaptations = 50;

// A small model's step is too brief to share, so threads take whole runs of some chains each. With
// more weights than this, they share each product instead and keep their part of it in the cache.
constexpr size_t kSmallModelWeights = 128 << 10;
constexpr size_t kChainsInBlock = 64;

}  // namespace

void NegativePhase::Advance(const ChainSettings& settings, uint64_t seed, const TemperedRbm& path,
                            RowsView batch, size_t step, StatesView samples, MatrixView hidden,
                            const Execution& execution) {
  const Rbm& rbm = path.rbm();
  const ChainStreams streams{RandomKey(seed).With(Purpose::kNegativePhase)};
  const size_t first = step * settings.gibbs_steps;
  const size_t end = first + settings.gibbs_steps;

  if (settings.sampler == Sampler::kPt) {
    if (step == 0)
      ladders = Ladders(SpreadRows(batch, samples.rows()).view(), settings.temperatures);
    for (size_t k = first; k < end; ++k) {
      execution.ThrowIfCancelled();
      ladders.Step(path, k, streams, execution);
    }
    if ((step + 1) % kStepsBetweenAdaptations == 0) ladders.Adapt();
    ladders.CopyColdest(samples);
    Infer(rbm, Side::kHidden, samples, {.means = hidden}, execution);
    return;
  }

  if (settings.sampler == Sampler::kCd || step == 0) {
    chains = rbm.hidden.MakeStates(samples.rows());
    Infer(rbm, Side::kHidden, SpreadRows(batch, samples.rows()).view(),
          streams.With(Purpose::kChainStart).Draw(Side::kHidden, step, chains.view()), execution);
  }
  const bool small = rbm.visible.size() * rbm.hidden.size() <= kSmallModelWeights;
  const size_t blocks = small ? CeilDiv(samples.rows(), kChainsInBlock) : 1;
  const Execution inner = blocks > 1 ? execution.OnOneThread() : execution;
  const size_t cost = samples.rows() * settings.gibbs_steps * StepCost(rbm) / 4;
  execution.ParallelFor(blocks, cost, [&](size_t block) {
    const size_t top = samples.rows() * block / blocks;
    const size_t count = samples.rows() * (block + 1) / blocks - top;
    const ChainStreams own{streams.key, top};
    const StatesView visible = samples.Slice(top, count);
    const StatesView states = chains.view().Slice(top, count);
    for (size_t k = first; k < end; ++k) {
      inner.ThrowIfCancelled();
      Infer(rbm, Side::kVisible, states, own.Draw(Side::kVisible, k, visible), inner);
      Outputs up = own.Draw(Side::kHidden, k, states);
      if (k + 1 == end) up.means = hidden.Slice(top, count);
      Infer(rbm, Side::kHidden, visible, up, inner);
    }
  });
}

}  // namespace rbm
