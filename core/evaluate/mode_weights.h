#pragma once

#include "core/sample/mixture_path.h"

namespace rbm {

// How an RBM shares its probability among the clusters of a mixture.
struct ModeWeights {
  // For each cluster. They sum to 1.
  std::vector<double> weights;
  // How far the rows' mean log-likelihood would rise if each cluster weighed its share of the rows,
  // and how much of that the noise of this estimate alone would show.
  double cost = 0;
  double noise = 0;
  // How much lower it is because of modes that are heavier than any cluster shows, such as a narrow
  // one inside a cluster.
  double unseen_cost = 0;

  // The clusters' scores of states of the model that lie in all of them, and the chances that make
  // those states a sample of the model.
  Matrix scores{};
  std::vector<double> chances{};
};

// `rows` are whole states that the mixture describes, in a random order. `chain_steps` is the work
// to spend, in Gibbs steps of one chain.
ModeWeights EstimateModeWeights(const MixturePath& path, RowsView rows, double chain_steps,
                                RandomKey key, const Execution& execution = {});

// The most memory that this takes.
size_t ModeWeightBytes(const Layer& visible, const Layer& hidden);

}  // namespace rbm
