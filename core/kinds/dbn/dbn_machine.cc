#include "core/kinds/dbn/dbn_machine.h"

#include "core/evaluate/exact.h"
#include "core/sample/clamping.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

// Importance sampling, with the upward pass as the proposal for the layers under the top one. The
// logarithm of an unbiased estimate errs low on average.
double FreeEnergyOf(const Stack& stack, const Levels& typical, RowsView row, RandomKey key) {
  constexpr size_t kDraws = 16;
  std::vector<double> log_weights(kDraws);
  States below = SpreadRows(row, kDraws);
  // Any proposal will do, so holes are simply given their means.
  Matrix input = ToMatrix(below.view());
  for (size_t d = 0; d < kDraws; ++d) {
    for (size_t u = 0; u < input.cols(); ++u) {
      if (std::isnan(input(d, u))) input(d, u) = typical[0][u];
    }
  }
  for (size_t level = 0; level + 1 < stack.size(); ++level) {
    const Rbm& rbm = *stack[level];
    States above = rbm.hidden.MakeStates(kDraws);
    Matrix up(kDraws, rbm.hidden.size());
    Matrix down(kDraws, rbm.visible.size());
    Infer(rbm, Side::kHidden,
          HasHoles(below.view()) ? RowsView(input.view()) : RowsView(below.view()),
          {.fields = up.view(), .states = above.view(), .key = key.With(level)});
    Infer(rbm, Side::kVisible, above.view(), {.fields = down.view()});
    for (size_t d = 0; d < kDraws; ++d) {
      log_weights[d] += rbm.visible.LogProbability(down.row(d), below.view(), d) -
                        rbm.hidden.LogProbability(up.row(d), above.view(), d);
    }
    below = std::move(above);
  }
  const std::vector<double> top = FreeEnergy(*stack.back(), Side::kVisible, below.view());
  for (size_t d = 0; d < kDraws; ++d) log_weights[d] -= top[d];
  return -LogMeanExp(log_weights).value;
}

class Dbns : public Kind {
 public:
  Dbns() : Kind({.number = 2, .name = "dbn", .takes_labels = true}) {}

  std::vector<size_t> ChooseLayers(std::vector<size_t> given, const TrainingOptions& /*options*/,
                                   size_t rows, const Layer& visible) const override {
    return ChooseStack(std::move(given), rows, visible, name);
  }
  size_t TrainingBytes(const TrainingOptions& options, const std::vector<size_t>& layers,
                       size_t rows, const Layer& visible) const override {
    return PretrainingBytes(OptionsOfLayers(options, layers), rows, visible);
  }
  size_t CountStages(size_t layers, bool /*goes_on*/) const override { return layers; }

  std::shared_ptr<Machine> Train(const MachineTask& task) const override {
    const auto* start = static_cast<const DbnMachine*>(task.start);
    return std::make_shared<DbnMachine>(
        Pretrain(task.stages, task.data, OptionsOfLayers(task.options, task.layers),
                 start != nullptr ? start->layers().stack() : Stack(), true));
  }

  std::shared_ptr<Machine> Load(TensorReader& tensors,
                                std::vector<float> base_means) const override {
    return std::make_shared<DbnMachine>(TrainedStack::Load(tensors, std::move(base_means), false));
  }
};

}  // namespace

const Kind& DbnKind() {
  static const Dbns kind;
  return kind;
}

const Kind& DbnMachine::kind() const { return DbnKind(); }

void DbnMachine::Features(size_t layer, RowsView rows, const Outputs& outputs,
                          const Execution& execution) const {
  const Stack stack = Lowest(layers_.stack(), layer);
  if (!HasHoles(rows)) return Pass(stack, Side::kHidden, rows, outputs, execution);
  if (layer == 1) return Complete(rows, {.hidden_means = outputs.means}, execution);
  Matrix first(rows.rows(), lowest().hidden.size());
  Complete(rows, {.hidden_means = first.view()}, execution);
  Pass({stack.begin() + 1, stack.end()}, Side::kHidden, first.view(), outputs, execution);
}

bool DbnMachine::FeaturesIn(Graph& graph, const Graph::Value& units) const {
  Graph::Value means = units;
  for (const Rbm& rbm : layers_.rbms) means = MeansIn(graph, rbm.weights, rbm.hidden, means);
  return true;
}

std::vector<Dense> DbnMachine::UpwardPass() const {
  std::vector<Dense> network;
  network.reserve(layers_.rbms.size());
  for (const Rbm& rbm : layers_.rbms) network.emplace_back(rbm.weights, rbm.hidden);
  return network;
}

void DbnMachine::DrawHoles(MatrixView rows, std::span<const float> means, RandomKey key,
                           const Execution& execution) const {
  rbm::DrawHoles(lowest(), means, rows, tuning::kFillingSteps, key, execution);
}

std::vector<double> DbnMachine::FreeEnergies(RowsView rows, std::optional<RandomKey> key,
                                             size_t first_row, const Execution& execution) const {
  std::vector<double> energies(rows.rows());
  const Stack stack = layers_.stack();
  execution.ParallelFor(rows.rows(), rows.rows() * StepCost(lowest()), [&](size_t r) {
    execution.ThrowIfCancelled();
    energies[r] = FreeEnergyOf(stack, layers_.means, rows.Slice(r, 1),
                               KeyOfRow(key, first_row + r).With(Purpose::kLayers));
  });
  return energies;
}

bool DbnMachine::CanEnumerate() const { return rbm::CanEnumerate(layers_.rbms.back()); }

UndirectedPart DbnMachine::Undirected(std::span<const float> /*means*/) const {
  const Rbm& top = layers_.rbms.back();
  const Stack directed = Lowest(layers_.stack(), layers_.rbms.size() - 1);
  const auto lift = [&top, directed](RowsView rows, ChainStreams streams,
                                     const Execution& execution) {
    States lifted = top.visible.MakeStates(rows.rows());
    Pass(directed, Side::kHidden, rows,
         streams.With(Purpose::kLayers).Draw(Side::kHidden, 0, lifted.view()), execution);
    return lifted;
  };
  const auto lower = [directed](RowsView own_states, ConstMatrixView /*own_means*/,
                                ChainStreams streams, StatesView states, MatrixView means,
                                const Execution& execution) {
    streams = streams.With(Purpose::kLayers);
    States above(own_states);
    for (size_t level = directed.size(); level-- > 0;) {
      States below = directed[level]->visible.MakeStates(states.rows());
      Outputs down = streams.Draw(Side::kVisible, level, level == 0 ? states : below.view());
      if (level == 0) down.means = means;
      Infer(*directed[level], Side::kVisible, above.view(), down, execution);
      above = std::move(below);
    }
  };
  return {Borrowed(top), LayerWithMeans(top.visible, layers_.means[directed.size()]), lift, lower};
}

}  // namespace rbm
