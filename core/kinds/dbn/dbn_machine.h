#pragma once

#include "core/kinds/dbn/pretraining.h"
#include "core/kinds/gibbs_density.h"

namespace rbm {

// The deep belief network: its top two layers are an RBM, and each layer below is drawn from the
// one above it. Features are an upward pass of means, and holes are left to the lowest RBM.
class DbnMachine : public Machine, public GibbsDensity {
 public:
  explicit DbnMachine(TrainedStack layers) : Machine(layers.means[0]), layers_(std::move(layers)) {}

  const TrainedStack& layers() const { return layers_; }

  const Kind& kind() const override;
  const Layer& visible() const override { return lowest().visible; }
  std::vector<const Layer*> hidden_layers() const override { return layers_.hidden_layers(); }
  void Features(size_t layer, RowsView rows, const Outputs& outputs,
                const Execution& execution) const override;
  void Decode(size_t layer, RowsView hidden, MatrixView means,
              const Execution& execution) const override {
    Pass(Lowest(layers_.stack(), layer), Side::kVisible, hidden, {.means = means}, execution);
  }
  void Complete(RowsView rows, const Marginals& outputs,
                const Execution& execution) const override {
    Marginalize({lowest(), BaseLayer(lowest(), base_means())}, clusters(), rows, outputs,
                execution);
  }
  const Density* density() const override { return this; }
  std::vector<NamedTensor> Tensors() const override { return layers_.Tensors(false); }
  bool FeaturesIn(Graph& graph, const Graph::Value& units) const override;
  Matrix Filters() const override { return lowest().transposed; }
  std::vector<Dense> UpwardPass() const override;
  void DrawHoles(MatrixView rows, std::span<const float> means, RandomKey key,
                 const Execution& execution) const override;

  std::vector<double> FreeEnergies(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                                   const Execution& execution) const override;
  bool gives_bounds() const override { return true; }
  bool CanEnumerate() const override;

 private:
  const Rbm& lowest() const { return layers_.rbms[0]; }
  UndirectedPart Undirected(std::span<const float> means) const override;

  TrainedStack layers_;
};

}  // namespace rbm
