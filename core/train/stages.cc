#include "core/train/stages.h"

#include "core/base/eigen.h"
#include "core/model/mean_field.h"
#include "core/sample/clamping.h"
#include "core/train/fine_tuning.h"
#include "core/train/search.h"

namespace rbm {
namespace {

// Borrows the RBMs.
RowSet Above(const RowSet& rows, const Stack& stack, const std::vector<float>& means,
             const Execution& execution) {
  const Layer base = LayerWithMeans(stack[0]->visible, means);
  return rows.Lifted(stack.back()->hidden, [=](RowsView drawn, RandomKey key) {
    States states = HasHoles(drawn) ? DrawHoles({*stack[0], base}, means, drawn.floats(),
                                                kFillingSteps, key, execution)
                                    : States(drawn);
    for (size_t level = 0; level < stack.size(); ++level) {
      States above = stack[level]->hidden.MakeStates(drawn.rows());
      Infer(*stack[level], Side::kHidden, states.view(),
            {.states = above.view(), .key = key.With(level)}, execution);
      states = std::move(above);
    }
    return states;
  });
}

// Each upper RBM has learned a prior that the one below has already, so the two together would
// count it twice. Its weights are weakened, and their mean effect cancelled: the DBM then starts
// near its lowest RBM, with every layer at its usual activity.
void TurnIntoDbm(Model& model) {
  constexpr float kShare = 0.3F;
  Layer* below = &model.rbm.hidden;
  for (size_t level = 1; Rbm & rbm : model.upper) {
    const std::vector<float>& lower = model.hidden_means[level - 1];
    const std::vector<float>& upper = model.hidden_means[level++];
    AsEigen(rbm.weights.view()) *= kShare;
    rbm.hidden = LayerWithMeans(rbm.hidden, upper);
    AsArray(rbm.hidden.bias) -=
        (AsEigen(rbm.weights.view()).transpose() * AsArray(lower).matrix()).array();
    AsArray(below->bias) -= (AsEigen(rbm.weights.view()) * AsArray(upper).matrix()).array();
    rbm = Rbm(std::move(rbm.weights), *below, std::move(rbm.hidden));
    below = &rbm.hidden;
  }
}

Levels MeanFieldMeans(const Model& model, const TrainingData& data, const Execution& execution) {
  const States rows = data.train.DrawSample(RowsPerBlock(model.Width()), {});
  const MeanField field(model.stack(), model.TypicalMeans(), rows.view(), {}, MeanField::kSweeps,
                        execution);
  Levels levels;
  for (size_t layer = 1; layer <= model.depth(); ++layer) {
    MeanCounter counter(model.hidden(layer).size());
    counter.Add(field.means(layer));
    levels.push_back(data.team.Mean(counter.Means(model.hidden(layer))));
  }
  return levels;
}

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

// Small random couplings reach the hidden units, which would otherwise all learn the same.
Bm InitialBm(const TrainingData& data, size_t hidden_units, uint64_t seed) {
  Bm bm{LayerWithMeans(data.train.layer(), data.base_means),
        UniformLayer(UnitType::kBinary, hidden_units)};
  const size_t first_hidden = bm.visible.size();
  bm.couplings = Matrix(first_hidden + hidden_units, first_hidden + hidden_units);
  if (hidden_units == 0) return bm;
  const Rbm start = InitialRbm(bm.visible, data.base_means, bm.hidden, seed);
  CopyRows(start.weights.view(), bm.couplings.view().Columns(first_hidden, hidden_units));
  CopyRows(start.transposed.view(),
           bm.couplings.view().Slice(first_hidden, hidden_units).Columns(0, first_hidden));
  return {start.visible, start.hidden, std::move(bm.couplings)};
}

}  // namespace

TrainingOptions OptionsOfLayer(TrainingOptions options, size_t layer) {
  if (options.hidden_layers.empty()) return options;
  const size_t depth = options.hidden_layers.size();
  options.hidden_units = options.hidden_layers[layer - 1];
  const bool autoencoder = options.kind == ModelKind::kAutoencoder;
  if (autoencoder && layer == depth) {
    options.hidden_type = UnitType::kGaussian;
    options.sparsity_target.reset();
  }
  // Backpropagation needs only a rough start.
  if (!options.epochs)
    options.effort = options.effort.value_or(1) * (autoencoder ? 0.2F : 1) / depth;
  return options;
}

void TrainLayers(Course& course, const TrainingData& data, const TrainingOptions& options,
                 const Model* start, Model& model) {
  const size_t depth = options.hidden_layers.size();
  // The lifted rows borrow these.
  std::vector<Rbm> layers;
  layers.reserve(depth);
  std::optional<TrainingData> lifted;
  model.hidden_means.clear();
  for (size_t layer = 1; layer <= depth; ++layer) {
    course.BeginStage(fmt::format("layer {}", layer), layer == 1);
    TrainingOptions own = OptionsOfLayer(options, layer);
    if (layer > 1) own.seed = RandomKey(options.seed).With(layer).bits() >> 11;
    layers.push_back(SearchForRbm(course, lifted ? *lifted : data, own,
                                  start != nullptr ? start->stack()[layer - 1] : nullptr));
    lifted.emplace(Above(data.train, StackOf(layers), data.base_means, course.execution()),
                   Above(data.valid, StackOf(layers), data.base_means, course.execution()),
                   data.team);
    model.hidden_means.push_back(lifted->base_means);
  }
  model.rbm = std::move(layers[0]);
  model.upper.assign(std::make_move_iterator(layers.begin() + 1),
                     std::make_move_iterator(layers.end()));
}

void TrainAutoencoder(Course& course, const TrainingData& data, const TrainingOptions& options,
                      bool goes_on, Model& model) {
  if (!goes_on) {
    Model pretrained{.rbm = {}, .base_means = data.base_means, .kind = ModelKind::kDbn};
    TrainLayers(course, data, options, nullptr, pretrained);
    std::vector<Rbm> stirred;
    for (const Rbm* rbm : pretrained.stack()) {
      const size_t level = stirred.size();
      stirred.push_back(Stirred(*rbm, pretrained.TypicalMeans()[level],
                                pretrained.hidden_means[level],
                                RandomKey(options.seed).With(Purpose::kLayers).With(level)));
    }
    model.network = Unroll(StackOf(stirred));
    model.rbm = std::move(pretrained.rbm);
  }
  FineTune(course, data, options, model);
}

void TrainDbm(Course& course, const TrainingData& data, const TrainingOptions& options,
              bool goes_on, Model& model) {
  if (!goes_on) {
    TrainLayers(course, data, options, nullptr, model);
    TurnIntoDbm(model);
  }
  course.BeginStage("joint training", true);
  const Recipe recipe =
      ChooseJointRecipe(options, data.train_rows, JoinedLayer(model.stack(), Side::kVisible),
                        JoinedLayer(model.stack(), Side::kHidden).size(), true);
  const RunState& run = course.Run(
      recipe, data, 1, [&](const Recipe& share) { return DbmTrainee(share, data, model); });
  course.EndStage(run.summary);
  model.upper.insert(model.upper.begin(), std::move(model.rbm));
  Split(run.result[0], model.upper);
  model.rbm = std::move(model.upper[0]);
  model.upper.erase(model.upper.begin());
  model.hidden_means = MeanFieldMeans(model, data, course.execution());
}

void TrainBm(Course& course, const TrainingData& data, const TrainingOptions& options, bool goes_on,
             Model& model) {
  Bm& bm = model.bm;
  if (!goes_on) bm = InitialBm(data, options.hidden_layers[0], options.seed);
  course.BeginStage("", true);
  const Layer units = bm.Units();
  const Recipe recipe = ChooseJointRecipe(options, data.train_rows, units, units.size(),
                                          data.holes || bm.hidden.size() != 0);
  const RunState& run =
      course.Run(recipe, data, 1, [&](const Recipe& share) { return BmTrainee(share, data, bm); });
  course.EndStage(run.summary);
  // The two halves have differed by rounding alone.
  const Rbm& square = run.result[0];
  AsEigen(bm.couplings.view()) =
      (AsEigen(square.weights.view()) + AsEigen(square.transposed.view())) / 2;
  const auto first_hidden = square.visible.bias.begin() + bm.visible.size();
  bm.visible.bias.assign(square.visible.bias.begin(), first_hidden);
  bm.hidden.bias.assign(first_hidden, square.visible.bias.end());
}

}  // namespace rbm
