#pragma once

#include "core/sample/parallel_tempering.h"
#include "core/sample/trajectory_tempering.h"
#include "core/train/settings.h"

namespace rbm {

// The Markov chains whose samples stand for the model in the gradient. A plain value, so that it
// can be copied and stored.
struct NegativePhase {
  // Writes the samples and their hidden means. Persistent chains start at the first batch's rows.
  void Advance(const ChainSettings& settings, uint64_t seed, const TemperedRbm& path,
               RowsView batch, size_t step, StatesView samples, MatrixView hidden,
               const Execution& execution);

  // Of the ladders, hottest first, or of the trajectory. Empty without tempering.
  std::vector<float> SwapRates() const {
    return trajectory.reservoir.rows() != 0 ? std::vector{trajectory.swap_rate}
                                            : ladders.SwapRates();
  }

  // PCD keeps its chains as hidden states, which the pass for the means draws at no extra cost.
  // Trajectory tempering keeps visible ones.
  States chains;
  // The recent share of PCD's chains that have taken a jump when one was offered.
  float jump_rate = 0;
  Ladders ladders;
  Trajectory trajectory;
};

}  // namespace rbm
