#pragma once

#include "core/sample/parallel_tempering.h"
#include "core/train/settings.h"

namespace rbm {

// Supplies the samples that stand for the model in each training step. A plain value.
struct NegativePhase {
  // The number of samples in a step with this many data rows.
  static size_t Samples(const Settings& settings, size_t data_rows) {
    return settings.sampler == Sampler::kCd ? data_rows : settings.chains;
  }

  // Writes the samples and their hidden means. Persistent chains start at the first batch's rows.
  void Advance(const Settings& settings, const TemperedRbm& path, RowsView batch, size_t step,
               StatesView samples, MatrixView hidden, const Execution& execution);

  // PCD keeps its chains as hidden states, which the pass for the means draws at no extra cost.
  States chains;
  Ladders ladders;
};

}  // namespace rbm
