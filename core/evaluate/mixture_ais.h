#pragma once

// Annealed importance sampling between a mixture and an RBM, which weighs every mode that the
// mixture has a cluster in.

#include "core/evaluate/ais.h"
#include "core/sample/mixture_path.h"

namespace rbm {

struct MixtureRun : AisRun {
  // The chains' states at beta 1. The estimate of a chain in a mode that chains do not leave is of
  // that mode's part of Z, divided by the mode's share of the mixture.
  States states;
};

// One run each way, side by side, with as many chains as `start` has rows. Forward is first, and
// the reverse chains settle into the model from `start`.
std::array<MixtureRun, 2> TwoWayAis(const MixturePath& path, RowsView start, size_t steps,
                                    const Schedule& schedule, RandomKey key,
                                    const Execution& execution = {});

// The same, with reverse estimates that have the mean and the error of the sum of the clusters'
// parts. Their plain mean would lie below log Z wherever the modes' weights are not their shares.
// It needs at least a hundred chains.
std::array<AisRun, 2> TwoWayAisOfAllModes(const MixturePath& path, RowsView start, size_t steps,
                                          const Schedule& schedule, RandomKey key,
                                          const Execution& execution = {});

// The estimates of the chains in each cluster.
std::vector<std::vector<double>> EstimatesByCluster(const MixturePath& path, const MixtureRun& run);

}  // namespace rbm
