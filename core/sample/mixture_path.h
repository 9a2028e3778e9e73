#pragma once

#include "core/sample/gibbs.h"
#include "core/sample/mixture.h"

namespace rbm {

// The path of distributions from a mixture (beta 0) to the RBM (beta 1):
//   p_beta(v,h) is proportional to exp(-beta E(v,h)) times the sum of share_k q_k(v,h)^(1 - beta).
// Each q_k has independent units: a cluster's visible ones, and hidden ones with the mean field of
// its rows. Z is 1 at beta 0. A chain stays tied to a cluster that it fits, so unlike cooling from
// one base, this does not end in whichever mode is widest. Borrows both arguments.
class MixturePath {
 public:
  MixturePath(const Rbm& rbm, const Mixture& mixture);

  // The path for chains that hold a row's known values fixed. NaN is missing. The hidden units hear
  // the known values from the start, so the fewer the holes, the shorter the way.
  MixturePath Given(std::span<const float> known) const;

  const Rbm& rbm() const { return rbm_; }
  const std::vector<float>& shares() const { return mixture_.shares; }
  const Components& visible() const { return visible_; }
  const Components& hidden() const { return hidden_; }

 private:
  const Rbm& rbm_;
  const Mixture& mixture_;
  Components visible_;
  Components hidden_;
};

// Gibbs chains on that path, over the cluster and both layers. The caller keeps the visible states,
// and so may hold some of them fixed. Borrows the path.
class MixtureChains {
 public:
  // `barred` is borrowed too, and is as in Outputs.
  MixtureChains(const MixturePath& path, size_t chains, ChainStreams streams, Execution execution,
                ConstBitsView barred = {});

  // At beta 0. The chains are shared among the clusters by these chances, as evenly as they allow.
  void StartInClusters(std::span<const double> chances, StatesView visible);
  // At beta 1.
  void StartAt(RowsView visible);

  // Adds log p*_to - log p*_from of the chains' states to their weights, and takes a step at `to`.
  // `drawn` receives the new visible states, and may be `visible` itself.
  void Move(RowsView visible, float from, float to, std::span<double> log_weights,
            StatesView drawn);

 private:
  // Adds to a chain's weight, and draws its cluster.
  void Weigh(RowsView visible, size_t chain, std::span<const float> scores, float from, float to,
             double& log_weight);
  Outputs VisibleDraw(ChainStreams streams, size_t step, StatesView states) const;
  // Draws a layer from its fields in the RBM, which are overwritten.
  void Draw(const Layer& layer, const Components& base, float beta, Matrix& fields,
            const Outputs& draw) const;

  const MixturePath& path_;
  ChainStreams streams_;
  Execution execution_;
  ConstBitsView barred_;
  std::vector<uint32_t> clusters_;
  States hidden_;
  Matrix visible_fields_;
  Matrix hidden_fields_;
  // The visible units at the beta of the current step.
  Layer tempered_;
  size_t step_ = 0;
};

}  // namespace rbm
