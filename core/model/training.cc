#include "core/model/training.h"

#include "core/kinds/kind.h"
#include "core/model/anomalies.h"
#include "core/model/option_table.h"
#include "core/model/queries.h"
#include "core/sample/clustering.h"
#include "core/train/loop/fine_tuning.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

// The options, once they have been checked, and the shape that they lead to.
struct Plan {
  Plan(const TrainingOptions& given, const Layer& visible, size_t rows, const Model* start)
      : options(start != nullptr ? WithShapeOf(*start->machine, given) : given),
        kind(KindNamed(options.kind)) {
    CheckOptions(options);
    layers = kind.ChooseLayers(GivenLayers(options), options, rows, visible);
  }

  TrainingOptions options;
  const Kind& kind;
  std::vector<size_t> layers;
};

void TrainClassifier(Stages& stages, const TrainingData& data, const TrainingOptions& options,
                     Model& model) {
  const auto draw_holes = [&](MatrixView rows, RandomKey key) {
    model.machine->DrawHoles(rows, data.base_means, key, stages.execution());
  };
  FineTuning task{model.classifier.network, true, model.Width(), draw_holes};
  if (model.machine->kind().shares_filters) {
    task.encode = [&](RowsView rows) {
      return TopFeatures(*model.machine, rows, stages.execution());
    };
  }
  model.classifier.network = FineTune(stages, data, options, task);
}

Mixture ClustersOf(const Machine& machine, const TrainingData& data, RandomKey key,
                   const Execution& execution) {
  const States rows = RowsForClusters(data, key, [&](MatrixView batch) {
    machine.DrawHoles(batch, data.base_means, key, execution);
  });
  return FitMixture(machine.visible(), rows.view(), key, execution);
}

void RankAgainstTrainingRows(Model& model, const TrainingData& data, RandomKey key,
                             const Execution& execution) {
  const Density* density = model.machine->density();
  if (density == nullptr) return;
  // Each row with holes costs a run of chains.
  constexpr size_t kMostRowsWithHoles = 500;
  const States rows = data.train.DrawSample(
      data.holes ? std::min(density->most_ranked_rows(), 4 * RowsPerBlock(model.Width()))
                 : density->most_ranked_rows(),
      key, kMostRowsWithHoles);
  RankAgainst(Realize(model, rows.view(), key, execution).view(), model, execution);
}

TrainedModel TrainFrom(Checkpoint checkpoint, const TrainingTask& task,
                       const TrainingObserver& observer, const Execution& execution) {
  const Communicator& processes = *task.processes;
  const size_t rows = processes.Total(task.train.size());
  CheckTask(task.options, task.train.layer(), rows, processes.Total(task.valid.size()),
            task.labels.size(), task.start);
  const Plan plan(task.options, task.train.layer(), rows, task.start);
  const TrainingOptions& options = plan.options;
  const TrainingData data = HoldOut(task.train, task.valid, options, processes);
  const std::optional<TrainingData> labelled =
      task.labels.empty() ? std::nullopt : std::optional(Labelled(data, task.train, options));
  Stages stages(
      plan.kind.CountStages(plan.layers.size(), task.start != nullptr) + (labelled ? 1 : 0),
      std::move(checkpoint), observer, execution);

  Model model = task.start != nullptr ? *task.start : Model();
  if (task.columns != nullptr) model.columns = *task.columns;
  const std::shared_ptr<Machine> machine =
      plan.kind.Train({options, plan.layers, data, model.machine.get(), stages});
  if (machine->clusters().empty())
    machine->set_clusters(ClustersOf(*machine, data, RandomKey(options.seed), execution));
  model.machine = machine;
  if (labelled && model.labels().empty())
    model.classifier = UntrainedClassifier(*model.machine, task.labels, options.seed);
  if (labelled) TrainClassifier(stages, *labelled, options, model);
  RankAgainstTrainingRows(model, data, RandomKey(options.seed), execution);

  TrainingSummary summary = stages.Summary();
  summary.options.epochs = options.epochs;
  summary.options.effort = options.effort;
  plan.kind.RecordShape(model.machine->LayerSizes(), summary.options);
  return {std::move(model), std::move(summary), stages.monitoring_seconds()};
}

}  // namespace

size_t CheckTask(const TrainingOptions& options, const Layer& visible, size_t train_rows,
                 size_t valid_rows, size_t labels, const Model* start) {
  const Plan plan(options, visible, train_rows, start);
  if (valid_rows != 0 && options.valid_fraction)
    Reject("give either validation rows or valid_fraction, not both");
  if (options.auto_hidden && valid_rows + HeldOutRows(options, train_rows) == 0)
    Reject("choosing the hidden size needs validation rows; give some, or a valid_fraction");
  if (labels == 0 && start != nullptr && !start->labels().empty())
    RejectWith({"NEEDS_LABELS"},
               "the model has labels, and would not learn from rows without; give some");
  if (labels != 0 && !plan.kind.takes_labels) {
    Reject(
        "the kind {} takes no labels; train another kind, or make the label a column and impute it",
        plan.kind.name);
  }
  if (labels != 0 && plan.options.hidden_type.value_or(UnitType::kBinary) != UnitType::kBinary)
    Reject("labels need binary hidden units");
  const size_t bytes = plan.kind.TrainingBytes(plan.options, plan.layers, train_rows, visible);
  if (labels == 0) return bytes;
  // The classifier has a copy of the weights, and a layer more, and keeps a batch's values as
  // floats.
  const Layer top =
      UniformLayer(UnitType::kBinary, plan.kind.TopUnits(plan.options, plan.layers, visible));
  const size_t batch = std::min(train_rows, options.batch_size.value_or(tuning::kBatchSize));
  return bytes + bytes / 3 + TrainingBytes({}, top, UniformLayer(UnitType::kBinary, labels)) +
         16 * batch * (visible.size() + top.size());
}

TrainedModel Train(const TrainingTask& task, Supervision supervision, const Execution& execution) {
  try {
    return TrainFrom(std::move(supervision.checkpoint), task, supervision.observer, execution);
  } catch (const StaleCheckpoint&) {
    supervision.on_stale_checkpoint();
    return TrainFrom({}, task, supervision.observer, execution);
  }
}

Classifier UntrainedClassifier(const Machine& machine, std::vector<std::string> labels,
                               uint64_t seed) {
  // The hidden units may have learned nothing, and must then not all learn the same from the
  // labels.
  Matrix weights(machine.hidden().size(), labels.size());
  const RandomKey key = RandomKey(seed).With(Purpose::kInitialWeights).With(Purpose::kLayers);
  for (size_t j = 0; j < weights.rows(); ++j) {
    for (size_t label = 0; label < weights.cols(); ++label)
      weights(j, label) =
          static_cast<float>(key.With(j).With(label).Normal() / std::sqrt(weights.rows()));
  }
  std::vector<Dense> network = machine.UpwardPass();
  network.emplace_back(std::move(weights), UniformLayer(UnitType::kCategorical, labels.size()));
  return {std::move(labels), std::move(network)};
}

}  // namespace rbm
