#include "core/model/online_update.h"

#include "core/kinds/kind.h"
#include "core/kinds/rbm/rbm_machine.h"
#include "core/model/anomalies.h"
#include "core/model/option_table.h"

namespace rbm {

void CheckOnline(const TrainingOptions& options, const Model* model) {
  const bool one_rbm =
      KindNamed(options.kind).name == "rbm" && options.hidden_layers.empty() &&
      (model == nullptr || (model->machine->kind().name == "rbm" && model->labels().empty()));
  if (!one_rbm) {
    FailWith(
        {"NEEDS_TRAINING"}, ErrorKind::kFailedPrecondition,
        "online updates are for one RBM without labels: other models are trained in stages that "
        "each need all rows; continue their training instead");
  }
  CheckOptions(options);
  if (options.epochs || options.effort || options.valid_fraction || options.auto_hidden) {
    Reject(
        "an online update is one pass without validation, so it takes no epochs, effort, "
        "valid_fraction or auto_hidden");
  }
  if (model != nullptr) WithShapeOf(*model->machine, options);
}

Model UntrainedModel(Columns columns, const Layer& visible, const Layer& hidden, uint64_t seed) {
  return {std::make_shared<RbmMachine>(InitialRbm(visible, NeutralMeans(visible), hidden, seed)),
          std::move(columns)};
}

OnlineTrainer StartOnline(const Model& model, bool untrained, const TrainingOptions& options) {
  CheckOnline(options, &model);
  const auto& machine = static_cast<const RbmMachine&>(*model.machine);
  return {StartOnline(machine.rbm(), machine.base_means(), machine.clusters(), untrained, options),
          options};
}

Model UpdatedModel(const Model& start, OnlineTrainer& trainer, const Execution& execution) {
  auto [rbm, means, clusters, recent] = trainer.Current(execution);
  Model model = start;
  const auto machine = std::make_shared<RbmMachine>(std::move(rbm), std::move(means));
  machine->set_clusters(std::move(clusters));
  model.machine = machine;
  // Rows that are too few to rank against have also hardly moved the model.
  if (recent.rows() != 0) RankAgainst(recent.view(), model, execution);
  return model;
}

}  // namespace rbm
