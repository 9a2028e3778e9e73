#include "core/kinds/rbm/rbm_machine.h"

#include "core/evaluate/exact.h"
#include "core/evaluate/mode_search.h"
#include "core/kinds/kind.h"
#include "core/sample/clamping.h"
#include "core/train/loop/search.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

class Rbms : public Kind {
 public:
  Rbms()
      : Kind({.number = 1,
              .name = "rbm",
              .takes_labels = true,
              .has_conditionals = true,
              .chooses_hidden = true}) {}

  std::vector<size_t> ChooseLayers(std::vector<size_t> given, const TrainingOptions& options,
                                   size_t rows, const Layer& visible) const override {
    if (given.size() > 1) {
      RejectWith({"KIND"},
                 "an rbm has one hidden layer; for {}, choose the kind dbn, autoencoder or dbm",
                 given.size());
    }
    return {ChooseHiddenLayer(WithOneSize(options), rows, visible).size()};
  }

  size_t TrainingBytes(const TrainingOptions& options, const std::vector<size_t>& /*layers*/,
                       size_t rows, const Layer& visible) const override {
    const Recipe recipe = ChooseRecipe(WithOneSize(options), rows, visible);
    return SearchBytes(recipe, visible);
  }

  // The search settles the size by itself, from the rows that are left after validation.
  std::shared_ptr<Machine> Train(const MachineTask& task) const override {
    const auto* start = static_cast<const RbmMachine*>(task.start);
    task.stages.Begin(task.stages.count() == 1 ? "" : "layer 1", true);
    auto [rbm, clusters] = SearchForRbm(task.stages, task.data, WithOneSize(task.options),
                                        start != nullptr ? &start->rbm() : nullptr, true);
    const auto machine = std::make_shared<RbmMachine>(std::move(rbm), task.data.base_means);
    machine->set_clusters(std::move(clusters));
    return machine;
  }

  void RecordShape(const std::vector<size_t>& /*layers*/,
                   TrainingOptions& /*options*/) const override {}

  std::shared_ptr<Machine> Load(TensorReader& tensors,
                                std::vector<float> base_means) const override {
    return std::make_shared<RbmMachine>(tensors.LowestRbm(), std::move(base_means));
  }

 private:
  static TrainingOptions WithOneSize(TrainingOptions options) {
    if (!options.hidden_layers.empty()) options.hidden_units = options.hidden_layers[0];
    return options;
  }
};

}  // namespace

const Kind& RbmKind() {
  static const Rbms kind;
  return kind;
}

const Kind& RbmMachine::kind() const { return RbmKind(); }

void RbmMachine::Features(size_t /*layer*/, RowsView rows, const Outputs& outputs,
                          const Execution& execution) const {
  if (HasHoles(rows)) return Complete(rows, {.hidden_means = outputs.means}, execution);
  Infer(rbm_, Side::kHidden, rows, outputs, execution);
}

bool RbmMachine::FeaturesIn(Graph& graph, const Graph::Value& units) const {
  MeansIn(graph, rbm_.weights, rbm_.hidden, units);
  return true;
}

void RbmMachine::DrawHoles(MatrixView rows, std::span<const float> means, RandomKey key,
                           const Execution& execution) const {
  rbm::DrawHoles(rbm_, means, rows, tuning::kFillingSteps, key, execution);
}

std::vector<double> RbmMachine::FreeEnergies(RowsView rows, std::optional<RandomKey> key,
                                             size_t first_row, const Execution& execution) const {
  if (!HasHoles(rows)) return FreeEnergy(rbm_, Side::kVisible, rows, execution);
  std::vector<double> energies(rows.rows());
  Complete(rows, {.free_energies = energies, .key = key, .first_row = first_row}, execution);
  return energies;
}

Conditionals RbmMachine::Examine(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                                 std::span<const float> handicaps, std::span<double> free_energies,
                                 const Execution& execution) const {
  Matrix filled(rows.rows(), rows.cols());
  Complete(
      rows,
      {.draws = filled.view(), .free_energies = free_energies, .key = key, .first_row = first_row},
      execution);
  States states = rbm_.visible.MakeStates(rows.rows());
  CopyRows(filled.view(), states.view());
  return ConditionalsOf(rbm_, states.view(), handicaps, execution);
}

Mixture RbmMachine::GuessClusters(const Execution& execution) const {
  return SearchForModes(rbm_, base_means(), execution);
}

bool RbmMachine::CanEnumerate() const { return rbm::CanEnumerate(rbm_); }

}  // namespace rbm
