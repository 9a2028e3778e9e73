#include "core/train/trainer.h"

#include "core/evaluate/anomaly.h"
#include "core/train/fine_tuning.h"
#include "core/train/search.h"
#include "core/train/stages.h"

namespace rbm {
namespace {

// With the kind, and with the sizes in `hidden_layers` unless the model is an RBM.
TrainingOptions Settled(TrainingOptions options, const Layer& visible, size_t rows,
                        const Model* start) {
  if (start != nullptr) {
    CheckSameLayers(options, *start);
    options.kind = start->kind;
    options.hidden_units.reset();
    options.hidden_layers.assign(std::max<size_t>(start->depth(), 1), 0);
    for (size_t layer = 1; layer <= start->depth(); ++layer)
      options.hidden_layers[layer - 1] = start->hidden(layer).size();
    if (start->kind == ModelKind::kRbm) options.hidden_type = start->rbm.hidden.AllGroups()[0].type;
  }
  CheckOptions(options);
  options.kind = options.kind.value_or(ModelKind::kRbm);
  if (options.kind != ModelKind::kRbm) {
    options.hidden_layers = ChooseLayers(options, rows, visible);
    options.hidden_units.reset();
  } else if (!options.hidden_layers.empty()) {
    options.hidden_units = std::exchange(options.hidden_layers, {})[0];
  }
  return options;
}

TrainingData HoldOut(RowSet train, RowSet valid, const TrainingOptions& options, const Team& team) {
  if (team.Total(valid.size()) == 0) {
    const size_t held_out = CeilDiv(HeldOutRows(options, team.Total(train.size())), team.size());
    if (held_out != 0) train.Shuffle(RandomKey(options.seed).With(Purpose::kHoldOut));
    valid = train.SplitOff(std::min(held_out, train.size()));
  }
  return {std::move(train), std::move(valid), team};
}

// Rows without a label serve only the earlier stages. `given` has the labelled training rows as
// they were before any were held out.
TrainingData Labelled(const TrainingData& data, RowSet given, const TrainingOptions& options) {
  const Team& team = data.team;
  if (team.Total(given.size()) == 0) Reject("none of the training rows has a label");
  RowSet valid = data.valid.Labelled();
  // A few would stop the run by chance.
  constexpr size_t kFewestToJudge = 5;
  const bool judges = team.Total(valid.size()) >= std::max(kFewestToJudge, team.size());
  if (judges && team.Total(valid.size() == 0 ? 1 : 0) == 0)
    return {data.train.Labelled(), std::move(valid), team};
  if (HeldOutRows(options, team.Total(given.size())) < kFewestToJudge)
    return {std::move(given), {}, team};
  return HoldOut(std::move(given), {}, options, team);
}

std::vector<float> QuantilesOf(const Model& model, const TrainingData& data, RandomKey key,
                               const Execution& execution) {
  if (model.kind == ModelKind::kAutoencoder) return {};
  const size_t rows = data.holes || model.kind != ModelKind::kRbm
                          ? 500
                          : std::min<size_t>(10'000, (size_t{1} << 26) / model.visible().size());
  return EnergyQuantiles(
      model, Realize(model, data.train.DrawSample(rows, key).view(), key, execution).view(),
      execution);
}

size_t StagesOf(const TrainingOptions& options, bool goes_on) {
  if (options.kind == ModelKind::kDbn) return options.hidden_layers.size();
  const bool pretrains = options.kind == ModelKind::kDbm || options.kind == ModelKind::kAutoencoder;
  return pretrains && !goes_on ? options.hidden_layers.size() + 1 : 1;
}

}  // namespace

size_t CheckTask(const TrainingOptions& options, const Layer& visible, size_t train_rows,
                 size_t valid_rows, size_t labels, const Model* start) {
  const TrainingOptions settled = Settled(options, visible, train_rows, start);
  if (valid_rows != 0 && options.valid_fraction)
    Reject("give either validation rows or valid_fraction, not both");
  if (options.auto_hidden && valid_rows + HeldOutRows(options, train_rows) == 0) {
    Reject("choosing the hidden size needs validation rows; give some, or a valid_fraction");
  }
  if (labels != 0 && (settled.kind == ModelKind::kAutoencoder || settled.kind == ModelKind::kBm)) {
    Reject("labels are for an rbm, a dbn or a dbm: {}",
           settled.kind == ModelKind::kBm
               ? "a bm has no upward pass to fine-tune; make the label a column, and impute it"
               : "an autoencoder learns to reproduce its rows");
  }
  if (labels != 0 && settled.hidden_type.value_or(UnitType::kBinary) != UnitType::kBinary)
    Reject("labels need binary hidden units");
  if (labels == 0 && start != nullptr && !start->labels.empty())
    Reject(
        "the model has labels, and would not learn from rows without; pass --labels or "
        "--label-column");
  size_t bytes = 0;
  std::array<size_t, 2> sides{visible.size(), 0};
  Layer below = visible;
  for (size_t layer = 1; layer <= std::max<size_t>(settled.hidden_layers.size(), 1); ++layer) {
    TrainingOptions own = OptionsOfLayer(settled, layer);
    if (settled.kind == ModelKind::kBm)
      own.hidden_units = visible.size() + settled.hidden_layers[0];
    const Recipe recipe = ChooseRecipe(own, train_rows, below, false);
    // Backpropagation keeps every layer's values for the batch as floats.
    bytes += TrainingBytes(recipe.settings, below, recipe.hidden) +
             (labels != 0 || settled.kind != ModelKind::kRbm
                  ? 16 * recipe.settings.batch_size * (below.size() + recipe.hidden.size())
                  : 0);
    below = recipe.hidden;
    sides[layer % 2] += below.size();
  }
  if (labels != 0)
    bytes += bytes / 3 + TrainingBytes({}, below, UniformLayer(UnitType::kBinary, labels));
  if (settled.kind == ModelKind::kDbm)
    return bytes + TrainingBytes({}, UniformLayer(UnitType::kBinary, sides[0]),
                                 UniformLayer(UnitType::kBinary, sides[1]));
  return settled.kind == ModelKind::kRbm || settled.kind == ModelKind::kDbn ? bytes : 2 * bytes;
}

TrainedModel Train(TrainingTask task, const TrainingObserver& observer,
                   const Execution& execution) {
  const Layer& visible = task.train.layer();
  const size_t rows = task.team->Total(task.train.size());
  CheckTask(task.options, visible, rows, task.team->Total(task.valid.size()), task.labels.size(),
            task.start);
  const TrainingOptions options = Settled(task.options, visible, rows, task.start);
  const bool goes_on = task.start != nullptr;
  const bool labels = !task.labels.empty();
  RowSet with_labels = labels ? task.train.Labelled() : RowSet();
  const TrainingData data =
      HoldOut(std::move(task.train), std::move(task.valid), options, *task.team);
  const std::optional<TrainingData> labelled =
      labels ? std::optional(Labelled(data, std::move(with_labels), options)) : std::nullopt;
  Course course(StagesOf(options, goes_on) + (labels ? 1 : 0), std::move(task.earlier), observer,
                execution);

  Model model = goes_on ? *task.start : Model();
  model.kind = *options.kind;
  model.base_means = data.base_means;
  switch (model.kind) {
    case ModelKind::kRbm:
      course.BeginStage(labels ? "layer 1" : "", true);
      model.rbm = SearchForRbm(course, data, options, goes_on ? &task.start->rbm : nullptr);
      break;
    case ModelKind::kDbn:
      TrainLayers(course, data, options, task.start, model);
      break;
    case ModelKind::kAutoencoder:
      TrainAutoencoder(course, data, options, goes_on, model);
      break;
    case ModelKind::kDbm:
      TrainDbm(course, data, options, goes_on, model);
      break;
    case ModelKind::kBm:
      TrainBm(course, data, options, goes_on, model);
  }
  if (labels && model.labels.empty()) {
    model.labels = std::move(task.labels);
    model.network = UntrainedClassifier(model, options.seed);
  }
  if (labels) FineTune(course, *labelled, options, model);
  model.energy_quantiles = QuantilesOf(model, data, RandomKey(options.seed), execution);

  TrainingSummary summary = course.Summary();
  summary.options.epochs = options.epochs;
  summary.options.effort = options.effort;
  if (model.kind != ModelKind::kRbm) {
    summary.options.kind = model.kind;
    summary.options.hidden_units.reset();
    summary.options.hidden_layers = options.hidden_layers;
  }
  return {std::move(model), std::move(summary), course.monitoring_seconds()};
}

}  // namespace rbm
