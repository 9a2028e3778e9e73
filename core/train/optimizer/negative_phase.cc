#include "core/train/optimizer/negative_phase.h"

#include <cmath>

#include "core/sample/mode_jumps.h"

namespace rbm {
namespace {

constexpr size_t kStepsBetweenAdaptations = 50;

// A small model's step is too brief to share, so threads take whole runs of some chains each. With
// more weights than this, they share each product instead and keep their part of it in the cache.
constexpr size_t kSmallModelWeights = 128 << 10;
constexpr size_t kChainsInBlock = 64;

// More chains take turns.
constexpr size_t kMostJumpingChains = 128;
constexpr float kNewestShareOfJumps = 0.25F;

// Offering jumps costs about two Gibbs steps. So it is done at every update only while a fifth of
// the chains take them, and where hardly any do, as on pictures, once in 32 Gibbs steps.
size_t UpdatesBetweenJumps(float jump_rate, size_t gibbs_steps) {
  constexpr double kFullRate = 0.2;
  constexpr size_t kMostGibbsSteps = 32;
  return std::clamp<double>(kFullRate / (jump_rate + 1e-6), 1,
                            CeilDiv(kMostGibbsSteps, gibbs_steps));
}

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

  const bool jumps_are_due =
      step != 0 && step % UpdatesBetweenJumps(jump_rate, settings.gibbs_steps) == 0;
  const auto offer_jumps = [&](StatesView states) {
    const RandomKey key = streams.key.With(Purpose::kSwap).With(step);
    const size_t count = std::min(kMostJumpingChains, states.rows());
    const StatesView offered = states.Slice(key.bits() % (states.rows() - count + 1), count);
    const double rate = OfferJumps(rbm, batch.Slice(0, std::min(kMostJumpingChains, batch.rows())),
                                   offered, key, execution);
    jump_rate = std::lerp(jump_rate, static_cast<float>(rate), kNewestShareOfJumps);
  };

  if (settings.sampler == Sampler::kPtt) {
    if (step == 0) {
      chains = SpreadRows(batch, samples.rows());
      trajectory.Start(rbm, batch, samples.rows());
    }
    const RandomKey key = streams.key.With(step);
    trajectory.Swap(rbm, chains.view(), settings.gibbs_steps, key.With(Purpose::kSwap), execution);
    // A mode that was once too light for the reservoir would never come back into it.
    if (jumps_are_due) {
      const ChainStreams own = streams.With(Purpose::kChainStart);
      States states = rbm.hidden.MakeStates(chains.rows());
      Infer(rbm, Side::kHidden, chains.view(), own.Draw(Side::kHidden, step, states.view()),
            execution);
      offer_jumps(states.view());
      Infer(rbm, Side::kVisible, states.view(), own.Draw(Side::kVisible, step, chains.view()),
            execution);
    }
    RunGibbs(rbm, chains.view(), settings.gibbs_steps, {key}, chains.view(), {}, execution);
    CopyRows(chains.view(), samples);
    Infer(rbm, Side::kHidden, samples, {.means = hidden}, execution);
    return;
  }

  if (settings.sampler == Sampler::kPcd && jumps_are_due) offer_jumps(chains.view());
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
