#include "core/kinds/autoencoder/autoencoder.h"

#include "core/base/eigen.h"
#include "core/kinds/dbn/pretraining.h"
#include "core/sample/clamping.h"
#include "core/train/loop/fine_tuning.h"
#include "core/train/tuning.h"

namespace rbm {

const Kind& AutoencoderKind();

namespace {

// The deep autoencoder of Hinton and Salakhutdinov (2006): a stack of RBMs with a Gaussian code on
// top, unrolled and then fine-tuned to reproduce its rows. It is no distribution, so it keeps the
// lowest RBM of its pretraining to infer missing values.
class Autoencoder : public Machine {
 public:
  // `network` has the encoder, and then the decoder.
  Autoencoder(Rbm lowest, std::vector<Dense> network, std::vector<float> base_means)
      : Machine(std::move(base_means)), lowest_(std::move(lowest)), network_(std::move(network)) {}

  const Rbm& lowest() const { return lowest_; }
  const std::vector<Dense>& network() const { return network_; }

  const Kind& kind() const override { return AutoencoderKind(); }
  const Layer& visible() const override { return lowest_.visible; }
  std::vector<const Layer*> hidden_layers() const override {
    std::vector<const Layer*> layers;
    for (const Dense& layer : encoder()) layers.push_back(&layer.output);
    return layers;
  }
  void Features(size_t layer, RowsView rows, const Outputs& outputs,
                const Execution& execution) const override {
    Matrix filled;
    Forward(encoder().first(layer), WithExpectations(*this, rows, filled, execution), outputs,
            execution);
  }
  // Each layer of the encoder feeds the next, so a lower one decodes by way of the code.
  void Decode(size_t layer, RowsView hidden, MatrixView means,
              const Execution& execution) const override {
    Forward(Network(network_).subspan(layer), hidden, {.means = means}, execution);
  }
  void Complete(RowsView rows, const Marginals& outputs,
                const Execution& execution) const override {
    Marginalize({lowest_, BaseLayer(lowest_, base_means())}, clusters(), rows, outputs, execution);
  }
  std::vector<NamedTensor> Tensors() const override {
    std::vector<NamedTensor> tensors = TensorsOf(lowest_);
    AddNetwork(network_, tensors);
    return tensors;
  }
  bool FeaturesIn(Graph& graph, const Graph::Value& units) const override {
    ForwardIn(graph, encoder(), units);
    return true;
  }
  Matrix Filters() const override { return network_[0].transposed; }
  size_t Width() const override {
    size_t units = lowest_.visible.size() + lowest_.hidden.size();
    for (const Dense& layer : network_) units += layer.output.size();
    return units;
  }

 private:
  Network encoder() const { return Network(network_).first(network_.size() / 2); }

  Rbm lowest_;
  std::vector<Dense> network_;
};

// On few rows an RBM learns only the clusters, and its weights fade in every other direction.
// Backpropagation cannot revive a direction that is dead in all layers, so each gets random weights
// that pass some of everything on.
Rbm Stirred(Rbm rbm, std::span<const float> lower_means, std::span<const float> upper_means,
            RandomKey key) {
  const double spread = 2 / std::sqrt(rbm.visible.size() + rbm.hidden.size());
  for (size_t i = 0; i < rbm.visible.size(); ++i) {
    for (size_t j = 0; j < rbm.hidden.size(); ++j) {
      const auto added = static_cast<float>(spread * key.With(i).With(j).Normal());
      rbm.weights(i, j) += added;
      rbm.visible.bias[i] -= added * upper_means[j];
      rbm.hidden.bias[j] -= added * lower_means[i];
    }
  }
  return {std::move(rbm.weights), std::move(rbm.visible), std::move(rbm.hidden)};
}

// Backpropagation needs only a rough start.
std::vector<TrainingOptions> PretrainingOf(const TrainingOptions& options,
                                           const std::vector<size_t>& layers) {
  constexpr float kEffort = 0.2F;
  std::vector<TrainingOptions> all = OptionsOfLayers(options, layers, kEffort);
  all.back().hidden_type = UnitType::kGaussian;
  all.back().sparsity_target.reset();
  return all;
}

Autoencoder Pretrained(const MachineTask& task) {
  TrainedStack trained = Pretrain(task.stages, task.data, PretrainingOf(task.options, task.layers));
  const RandomKey key = RandomKey(task.options.seed).With(Purpose::kLayers);
  std::vector<Rbm> stirred(trained.rbms.size());
  for (size_t level = 0; level < stirred.size(); ++level) {
    stirred[level] = Stirred(trained.rbms[level], trained.means[level], trained.means[level + 1],
                             key.With(level));
  }
  return {std::move(trained.rbms[0]), Unroll(StackOf(stirred)), {}};
}

class Autoencoders : public Kind {
 public:
  Autoencoders() : Kind({.number = 3, .name = "autoencoder"}) {}

  std::vector<size_t> ChooseLayers(std::vector<size_t> given, const TrainingOptions& /*options*/,
                                   size_t rows, const Layer& visible) const override {
    // A quarter of the columns, up to the 30 units of the published network for MNIST.
    if (given.empty()) given = {std::clamp<size_t>(visible.size() / 4, 1, 30)};
    // A code that sits on the rows themselves could do little more than PCA.
    const size_t usual = ChooseHiddenLayer({}, rows, visible).size();
    if (given.size() == 1)
      given.insert(given.begin(), {std::max<size_t>(usual, 64), std::max<size_t>(usual / 2, 32)});
    return ChooseStack(std::move(given), rows, visible, name);
  }
  size_t TrainingBytes(const TrainingOptions& options, const std::vector<size_t>& layers,
                       size_t rows, const Layer& visible) const override {
    return 2 * PretrainingBytes(PretrainingOf(options, layers), rows, visible);
  }
  size_t CountStages(size_t layers, bool goes_on) const override {
    return goes_on ? 1 : layers + 1;
  }

  std::shared_ptr<Machine> Train(const MachineTask& task) const override {
    const Autoencoder start =
        task.start != nullptr ? static_cast<const Autoencoder&>(*task.start) : Pretrained(task);
    const auto draw_holes = [&](MatrixView rows, RandomKey key) {
      DrawHoles(start.lowest(), task.data.base_means, rows, tuning::kFillingSteps, key,
                task.stages.execution());
    };
    return std::make_shared<Autoencoder>(
        start.lowest(),
        FineTune(task.stages, task.data, task.options,
                 {start.network(), false, start.Width(), draw_holes}),
        task.data.base_means);
  }

  std::shared_ptr<Machine> Load(TensorReader& tensors,
                                std::vector<float> base_means) const override {
    Rbm lowest = tensors.LowestRbm();
    size_t count = 4;
    while (count < 2 * kMaxLayers && tensors.Has(OfNetwork(count + 1, "weights"))) count += 2;
    std::vector<Dense> network;
    for (size_t layer = 1, inputs = lowest.visible.size(); layer <= count; ++layer) {
      const UnitType type = layer == count / 2 ? UnitType::kGaussian : UnitType::kBinary;
      network.push_back(tensors.NetworkLayer(
          layer, inputs,
          layer == count ? tensors.VisibleTypes() : tensors.Units(OfNetwork(layer, "bias"), type)));
      inputs = network.back().output.size();
    }
    return std::make_shared<Autoencoder>(std::move(lowest), std::move(network),
                                         std::move(base_means));
  }
};

}  // namespace

const Kind& AutoencoderKind() {
  static const Autoencoders kind;
  return kind;
}

std::vector<Dense> Unroll(const Stack& stack) {
  std::vector<Dense> network;
  for (const Rbm* rbm : stack) network.emplace_back(rbm->weights, rbm->hidden);
  for (size_t level = stack.size(); level-- > 0;) {
    Matrix weights = stack[level]->transposed;
    Layer output = stack[level]->visible;
    // At a precision of 1, a Gaussian unit's field is its mean, and its loss the squared error.
    for (size_t u = 0; u < output.precision.size(); ++u) {
      if (output.precision[u] == 0) continue;
      AsEigen(weights.view()).col(u) /= output.precision[u];
      output.bias[u] /= std::exchange(output.precision[u], 1);
    }
    network.emplace_back(std::move(weights), std::move(output));
  }
  return network;
}

}  // namespace rbm
