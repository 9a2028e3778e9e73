#include "core/kinds/dbn/pretraining.h"

#include "core/sample/clamping.h"
#include "core/train/loop/search.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

// The rows as states of the stack's top layer. Borrows the RBMs.
RowSet Above(const RowSet& rows, const Stack& stack, const std::vector<float>& means,
             const Execution& execution) {
  return rows.Lifted(stack.back()->hidden, [=](RowsView drawn, RandomKey key) {
    States states(drawn);
    if (HasHoles(drawn))
      DrawHoles(*stack[0], means, states.view().floats(), tuning::kFillingSteps, key, execution);
    for (size_t level = 0; level < stack.size(); ++level) {
      States above = stack[level]->hidden.MakeStates(drawn.rows());
      Infer(*stack[level], Side::kHidden, states.view(),
            {.states = above.view(), .key = key.With(level)}, execution);
      states = std::move(above);
    }
    return states;
  });
}

}  // namespace

std::vector<const Layer*> TrainedStack::hidden_layers() const {
  std::vector<const Layer*> layers(rbms.size());
  std::ranges::transform(rbms, layers.begin(), [](const Rbm& rbm) { return &rbm.hidden; });
  return layers;
}

std::vector<NamedTensor> TrainedStack::Tensors(bool shared_biases) const {
  std::vector<NamedTensor> tensors = TensorsOf(rbms[0]);
  for (size_t layer = 1; layer <= rbms.size(); ++layer) {
    tensors.push_back({OfLayer(layer, "means"), nullptr, means[layer]});
    if (layer == 1) continue;
    const Rbm& rbm = rbms[layer - 1];
    tensors.push_back({OfLayer(layer, "weights"), &rbm.weights});
    tensors.push_back({OfLayer(layer, "hidden_bias"), nullptr, rbm.hidden.bias});
    if (!shared_biases)
      tensors.push_back({OfLayer(layer, "visible_bias"), nullptr, rbm.visible.bias});
  }
  return tensors;
}

TrainedStack TrainedStack::Load(TensorReader& tensors, std::vector<float> base_means,
                                bool shared_biases) {
  TrainedStack loaded{{}, {std::move(base_means)}};
  CheckMeans(loaded.rbms.emplace_back(tensors.LowestRbm()).visible, loaded.means[0]);
  for (size_t layer = 2;
       layer == 2 || (layer <= kMaxLayers && tensors.Has(OfLayer(layer, "weights"))); ++layer) {
    Layer visible = loaded.rbms.back().hidden;
    if (!shared_biases) tensors.Read(OfLayer(layer, "visible_bias"), visible.bias);
    loaded.rbms.push_back(
        tensors.ReadRbm(OfLayer(layer, "weights"), std::move(visible),
                        tensors.Units(OfLayer(layer, "hidden_bias"), UnitType::kBinary)));
  }
  for (const Rbm& rbm : loaded.rbms)
    loaded.means.push_back(tensors.Means(OfLayer(loaded.means.size(), "means"), rbm.hidden));
  return loaded;
}

std::vector<size_t> ChooseStack(std::vector<size_t> given, size_t rows, const Layer& visible,
                                std::string_view kind) {
  if (given.size() == 1) {
    RejectWith({"HIDDEN_LAYERS"},
               "a {} with one hidden layer is an rbm; give two sizes or more, such as 500,500",
               kind);
  }
  if (given.empty()) given.assign(2, ChooseHiddenLayer({}, rows, visible).size());
  size_t weights = 0;
  for (size_t below = visible.size(); const size_t units : given)
    weights += std::exchange(below, units) * units;
  // With the copies that fine-tuning makes, the model must still fit a file.
  if (weights > kMaxWeights / 2) {
    Reject("these layers have {} weights, past a deep model's limit of {}; use fewer units",
           weights, kMaxWeights / 2);
  }
  return given;
}

std::vector<TrainingOptions> OptionsOfLayers(const TrainingOptions& options,
                                             const std::vector<size_t>& layers, float effort) {
  std::vector<TrainingOptions> all(layers.size(), options);
  for (size_t level = 0; level < all.size(); ++level) {
    all[level].hidden_units = layers[level];
    if (!options.epochs) all[level].effort = options.effort.value_or(1) * effort / layers.size();
    if (level != 0) all[level].seed = RandomKey(options.seed).With(level + 1).bits() >> 11;
  }
  return all;
}

size_t PretrainingBytes(const std::vector<TrainingOptions>& layers, size_t rows,
                        const Layer& visible) {
  size_t bytes = 0;
  for (Layer below = visible; const TrainingOptions& options : layers) {
    const Recipe recipe = ChooseRecipe(options, rows, below);
    // The later stages keep every layer's values for the batch as floats.
    bytes += SearchBytes(recipe, below) +
             16 * recipe.settings.batch_size * (below.size() + recipe.hidden.size());
    below = recipe.hidden;
  }
  return bytes;
}

TrainedStack Pretrain(Stages& stages, const TrainingData& data,
                      const std::vector<TrainingOptions>& layers, const Stack& start,
                      bool top_is_sampled) {
  TrainedStack trained{{}, {data.base_means}};
  // The lifted rows borrow the RBMs.
  trained.rbms.reserve(layers.size());
  std::optional<TrainingData> lifted;
  for (size_t level = 0; level < layers.size(); ++level) {
    stages.Begin(fmt::format("layer {}", level + 1), level == 0);
    trained.rbms.push_back(SearchForRbm(stages, lifted ? *lifted : data, layers[level],
                                        start.empty() ? nullptr : start[level],
                                        top_is_sampled && level + 1 == layers.size())
                               .rbm);
    lifted.emplace(Above(data.train, trained.stack(), data.base_means, stages.execution()),
                   Above(data.valid, trained.stack(), data.base_means, stages.execution()),
                   data.processes);
    trained.means.push_back(lifted->base_means);
  }
  return trained;
}

}  // namespace rbm
