#pragma once

#include "core/sample/parallel_tempering.h"
#include "core/train/settings.h"

namespace rbm {

// The Markov chains whose samples stand for the model in the gradient. A plain value, so that it
// can be copied and stored.
struct NegativePhase {
  // Writes the samples and their hidden means. Persistent chains start at the first batch's rows.
  void Advance(const ChainSettings& settings, uint64_t seed, const TemperedRbm& path,
               RowsView batch, size_t step, StatesView samples, MatrixView hidden,
               const Execution& execution);

  // PCD keeps its chains as hidden states, which the pass for the means draws at no extra cost.
  States chains;
  Ladders ladders;
};

}  // namespace rbm
