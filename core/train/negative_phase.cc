#include "core/train/negative_phase.h"

namespace rbm {
namespace {

constexpr size_t kStepsBetweenAdaptations = 50;

BitMatrix Repeat(ConstBitsView rows, size_t count) {
  BitMatrix repeated(count, rows.cols);
  for (size_t r = 0; r < count; ++r) {
    CopyBits(rows.Slice(r % rows.rows, 1), repeated.view().Slice(r, 1));
  }
  return repeated;
}

}  // namespace

void NegativePhase::Advance(const Settings& settings, const TemperedRbm& path, ConstBitsView batch,
                            size_t step, BitsView samples, MatrixView hidden,
                            const Execution& execution) {
  const Rbm& rbm = path.rbm();
  const ChainStreams streams{RandomKey(settings.seed).With(Purpose::kNegativePhase)};
  const size_t first = step * settings.gibbs_steps;
  const size_t end = first + settings.gibbs_steps;

  if (settings.sampler == Sampler::kPt) {
    if (step == 0) ladders = Ladders(Repeat(batch, samples.rows).view(), settings.temperatures);
    for (size_t k = first; k < end; ++k) {
      execution.ThrowIfCancelled();
      ladders.Step(path, k, streams, execution);
    }
    if ((step + 1) % kStepsBetweenAdaptations == 0) ladders.Adapt();
    ladders.CopyColdest(samples);
    Infer(rbm, Side::kHidden, samples, {.probabilities = hidden}, execution);
    return;
  }

  if (settings.sampler == Sampler::kCd || step == 0) {
    chains = BitMatrix(samples.rows, rbm.hidden.size());
    Infer(rbm, Side::kHidden, Repeat(batch, samples.rows).view(),
          streams.With(Purpose::kChainStart).Draw(Side::kHidden, step, chains.view()), execution);
  }
  for (size_t k = first; k < end; ++k) {
    execution.ThrowIfCancelled();
    Infer(rbm, Side::kVisible, chains.view(), streams.Draw(Side::kVisible, k, samples), execution);
    Activation up = streams.Draw(Side::kHidden, k, chains.view());
    if (k + 1 == end) up.probabilities = hidden;
    Infer(rbm, Side::kHidden, samples, up, execution);
  }
}

}  // namespace rbm
