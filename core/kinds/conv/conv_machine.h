#pragma once

#include "core/kinds/conv/conv_density.h"

namespace rbm {

// Convolutional RBMs from the lowest up, each trained on the pooled units of the one below. The
// features are an upward pass of chances. Pooling forgets where in a block a unit was on, so the
// upper layers cannot improve on the lowest one's picture of the rows: the distribution is that
// layer's alone.
class ConvMachine : public Machine {
 public:
  ConvMachine(std::vector<ConvRbm> layers, std::vector<float> base_means);
  ConvMachine(const ConvMachine&) = delete;
  ConvMachine& operator=(const ConvMachine&) = delete;

  static bool Recognizes(const TensorReader& tensors);
  static std::shared_ptr<ConvMachine> Load(TensorReader& tensors, std::vector<float> base_means);

  const std::vector<ConvRbm>& layers() const { return layers_; }

  const Kind& kind() const override;
  const Layer& visible() const override { return layers_[0].visible(); }
  std::vector<const Layer*> hidden_layers() const override;
  std::vector<size_t> LayerSizes() const override;
  void Features(size_t layer, RowsView rows, const Outputs& outputs,
                const Execution& execution) const override;
  void Decode(size_t layer, RowsView hidden, MatrixView means,
              const Execution& execution) const override;
  void Reconstruct(RowsView rows, MatrixView means, const Execution& execution) const override;
  void Complete(RowsView rows, const Marginals& outputs, const Execution& execution) const override;
  void DrawHoles(MatrixView rows, std::span<const float> means, RandomKey key,
                 const Execution& execution) const override;
  const Density* density() const override { return &density_; }
  std::vector<NamedTensor> Tensors() const override;
  bool FeaturesIn(Graph& graph, const Graph::Value& units) const override;
  Matrix Filters() const override;
  ImageShape FilterShape() const override { return layers_[0].shape().filter(); }
  size_t ChainBytes() const override;

 private:
  std::vector<ConvRbm> layers_;
  // Each layer's ConvShape, as a file holds it.
  std::vector<std::vector<float>> shapes_;
  ConvDensity density_;
};

// The means or the states of the last layer's pooled units, given whole rows.
void PassUp(std::span<const ConvRbm> layers, RowsView rows, const Outputs& outputs,
            const Execution& execution);

}  // namespace rbm
