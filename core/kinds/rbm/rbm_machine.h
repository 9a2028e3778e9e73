#pragma once

#include "core/kinds/gibbs_density.h"

namespace rbm {

// The restricted Boltzmann machine: one hidden layer, whose units are independent given a row. So a
// whole row's features, free energy and conditionals are all exact, and cost one product.
class RbmMachine : public Machine, public GibbsDensity {
 public:
  explicit RbmMachine(Rbm rbm, std::vector<float> base_means = {})
      : Machine(std::move(base_means)), rbm_(WithExactGrid(std::move(rbm))) {}

  const Rbm& rbm() const { return rbm_; }

  const Kind& kind() const override;
  const Layer& visible() const override { return rbm_.visible; }
  std::vector<const Layer*> hidden_layers() const override { return {&rbm_.hidden}; }
  void Features(size_t layer, RowsView rows, const Outputs& outputs,
                const Execution& execution) const override;
  bool is_one_product() const override { return true; }
  void SparseFeatures(const SparseView& rows, std::span<const float> background,
                      const Outputs& outputs, const Execution& execution) const override {
    InferFromSparse(rbm_, rows, background, outputs, execution);
  }
  void Decode(size_t /*layer*/, RowsView hidden, MatrixView means,
              const Execution& execution) const override {
    Infer(rbm_, Side::kVisible, hidden, {.means = means}, execution);
  }
  void Complete(RowsView rows, const Marginals& outputs,
                const Execution& execution) const override {
    Marginalize({rbm_, BaseLayer(rbm_, base_means())}, clusters(), rows, outputs, execution);
  }
  const Density* density() const override { return this; }
  std::vector<NamedTensor> Tensors() const override { return TensorsOf(rbm_); }
  bool FeaturesIn(Graph& graph, const Graph::Value& units) const override;
  Matrix Filters() const override { return rbm_.transposed; }
  size_t Width() const override { return std::max(rbm_.visible.size(), rbm_.hidden.size()); }
  std::vector<Dense> UpwardPass() const override { return {{rbm_.weights, rbm_.hidden}}; }
  void DrawHoles(MatrixView rows, std::span<const float> means, RandomKey key,
                 const Execution& execution) const override;

  std::vector<double> FreeEnergies(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                                   const Execution& execution) const override;
  bool gives_bounds() const override { return false; }
  Conditionals Examine(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                       std::span<const float> handicaps, std::span<double> free_energies,
                       const Execution& execution) const override;
  size_t most_ranked_rows() const override {
    return std::min<size_t>(10'000, (size_t{1} << 26) / rbm_.visible.size());
  }
  bool CanEnumerate() const override;

 private:
  Mixture GuessClusters(const Execution& execution) const override;
  UndirectedPart Undirected(std::span<const float> means) const override {
    return {Borrowed(rbm_), BaseLayer(rbm_, base_means().empty() ? means : base_means())};
  }

  Rbm rbm_;
};

}  // namespace rbm
