#pragma once

#include "core/kinds/dbm/mean_field.h"
#include "core/kinds/dbn/pretraining.h"
#include "core/kinds/gibbs_density.h"

namespace rbm {

// The deep Boltzmann machine (Salakhutdinov and Hinton 2009): all its layers are undirected, so
// each hears from both its neighbours. Features and free energies come from mean-field inference,
// and chains run in the one RBM that joins its layers.
class DbmMachine : public Machine, public GibbsDensity {
 public:
  explicit DbmMachine(TrainedStack layers) : Machine(layers.means[0]), layers_(std::move(layers)) {}

  const TrainedStack& layers() const { return layers_; }

  const Kind& kind() const override;
  const Layer& visible() const override { return layers_.rbms[0].visible; }
  std::vector<const Layer*> hidden_layers() const override { return layers_.hidden_layers(); }
  void Features(size_t layer, RowsView rows, const Outputs& outputs,
                const Execution& execution) const override {
    hidden(layer).Activate(Settle(rows, execution).fields(layer), outputs);
  }
  void Decode(size_t layer, RowsView hidden, MatrixView means,
              const Execution& execution) const override;
  // The first layer has heard from all those above.
  void Reconstruct(RowsView rows, MatrixView means, const Execution& execution) const override {
    ReconstructThrough(1, rows, means, execution);
  }
  void Complete(RowsView rows, const Marginals& outputs, const Execution& execution) const override;
  const Density* density() const override { return this; }
  std::vector<NamedTensor> Tensors() const override { return layers_.Tensors(true); }
  Matrix Filters() const override { return layers_.rbms[0].transposed; }
  size_t ChainBytes() const override;
  std::vector<Dense> UpwardPass() const override;
  void DrawHoles(MatrixView rows, std::span<const float> means, RandomKey key,
                 const Execution& execution) const override;

  std::vector<double> FreeEnergies(RowsView rows, std::optional<RandomKey> /*key*/,
                                   size_t /*first_row*/,
                                   const Execution& execution) const override {
    return Settle(rows, execution).FreeEnergies();
  }
  bool gives_bounds() const override { return true; }
  bool CanEnumerate() const override;

 private:
  MeanField Settle(RowsView rows, const Execution& execution) const {
    return {layers_.stack(), layers_.means, rows, {}, MeanField::kSweeps, execution};
  }
  UndirectedPart Undirected(std::span<const float> means) const override;
  // The clusters, with the hidden layers that are joined to the rows.
  Mixture JoinedClusters() const;

  TrainedStack layers_;
};

}  // namespace rbm
