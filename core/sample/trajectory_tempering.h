#pragma once

#include "core/sample/gibbs.h"

namespace rbm {

// Trajectory tempering (Béreux, Decelle, Furtlehner, Rosset and Seoane 2025). Training splits modes
// smoothly, so an earlier state of the same run is a better neighbour to swap with than a hotter
// copy is. The live chains swap with a reservoir of samples of the latest such rung, which keeps
// them in every mode by its weight. A plain value, so that a trainer can copy and store it.
struct Trajectory {
  static constexpr size_t kReservoirPerChain = 10;

  // Takes the first rung. `rows` stand in for its samples.
  void Start(const Rbm& rbm, RowsView rows, size_t chains);
  // Offers each of the visible `chains` a swap. If too few take it, `rbm` becomes the rung, and the
  // reservoir follows. `gibbs_steps` are those of an update.
  void Swap(const Rbm& rbm, StatesView chains, size_t gibbs_steps, RandomKey key,
            const Execution& execution = {});

  Rbm rung;
  States reservoir;
  // The swaps since the rung was taken.
  size_t age = 0;
  // The recent share of the swaps that were accepted.
  float swap_rate = 1;
  // Each new rung adds noise to the modes' weights. So the learning rate is held below this share
  // of its first value, which falls while rungs are short-lived.
  float rate_factor = 1;
};

}  // namespace rbm
