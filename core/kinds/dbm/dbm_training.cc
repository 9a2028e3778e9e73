// A DBM is pretrained as a DBN is, and then all its layers are trained together.

#include "core/base/eigen.h"
#include "core/kinds/dbm/dbm_machine.h"
#include "core/train/loop/rbm_objective.h"

namespace rbm {
namespace {

// The variational lower bound on a DBM's log-likelihood. Its gradient is that of the joined RBM,
// with the data's statistics from mean-field inference and the model's from persistent chains.
class DbmObjective : public RbmObjective {
 public:
  DbmObjective(const Recipe& recipe, const TrainingData& data, const TrainedStack& start)
      : RbmObjective(recipe, data, Join(start.stack()), JoinLevels(start.means, Side::kVisible),
                     [this](const auto&... arguments) { return MeanBound(arguments...); }),
        layers_(start.rbms) {
    rbm().state.output_means = JoinLevels(start.means, Side::kHidden);
    rbm().absent = AbsentWeights(start.stack());
  }

  // The layers are independent under mean field, so one side may be drawn. Its states are then
  // bits, which makes the gradient's product several times faster.
  void ComputeGradients(const Batch& batch, const Execution& execution) override {
    // More change the gradient less than its noise does.
    constexpr size_t kSweeps = 6;
    const MeanField field = Settle(rbm().layers, batch.Draw().view(), kSweeps, execution);
    const Matrix visible = field.Joined(Side::kVisible);
    const States drawn = Draw(visible, field, batch.key.With(Purpose::kLayers).With(batch.first));
    ComputeGradient(batch.step, drawn.view(), field.Joined(Side::kHidden).view(), execution);
    rbm().gradient.visible_data_mean = ColumnMeans(visible.view());
  }

 private:
  MeanField Settle(const Rbm& joined, RowsView rows, size_t sweeps, const Execution& execution) {
    Split(joined, layers_);
    const Stack stack = StackOf(layers_);
    const Levels typical = SplitLevels(stack, rbm().state.input_means, rbm().state.output_means);
    return {stack, typical, rows, {}, sweeps, execution};
  }

  States Draw(Matrix means, const MeanField& field, RandomKey key) {
    field.DrawHoles(key.With(Purpose::kHoles), means.view().Columns(0, layers_[0].visible.size()));
    return Binarize(rbm().layers.visible, means.view(), key, 0);
  }

  double MeanBound(const Rbm& joined, RowsView rows, States* states, const Execution& execution) {
    const MeanField field = Settle(joined, rows, MeanField::kSweeps, execution);
    if (states != nullptr) *states = Draw(field.Joined(Side::kVisible), field, {});
    return Mean(field.FreeEnergies()).value;
  }

  // The joined parameters that were last asked about, layer by layer.
  std::vector<Rbm> layers_;
};

// Each upper RBM has learned a prior that the one below has already, so the two together would
// count it twice. Its weights are weakened, and their mean effect cancelled: the DBM then starts
// near its lowest RBM, with every layer at its usual activity.
TrainedStack TurnedIntoDbm(TrainedStack layers) {
  constexpr float kShare = 0.3F;
  for (size_t level = 1; level < layers.rbms.size(); ++level) {
    Rbm& rbm = layers.rbms[level];
    Layer& below = layers.rbms[level - 1].hidden;
    const std::vector<float>& lower = layers.means[level];
    const std::vector<float>& upper = layers.means[level + 1];
    AsEigen(rbm.weights.view()) *= kShare;
    rbm.hidden = LayerWithMeans(rbm.hidden, upper);
    AsArray(rbm.hidden.bias) -=
        (AsEigen(rbm.weights.view()).transpose() * AsArray(lower).matrix()).array();
    AsArray(below.bias) -= (AsEigen(rbm.weights.view()) * AsArray(upper).matrix()).array();
    rbm = Rbm(std::move(rbm.weights), below, std::move(rbm.hidden));
  }
  return layers;
}

// `width` is as from Machine::Width().
void MeasureMeans(TrainedStack& layers, const TrainingData& data, size_t width,
                  const Execution& execution) {
  const States rows = data.train.DrawSample(RowsPerBlock(width), {});
  const MeanField field(layers.stack(), layers.means, rows.view(), {}, MeanField::kSweeps,
                        execution);
  for (size_t level = 1; const Rbm& rbm : layers.rbms) {
    MeanCounter counter(rbm.hidden.size());
    counter.Add(field.means(level));
    layers.means[level++] = data.processes.Mean(counter.Means(rbm.hidden));
  }
}

// The units of the even levels and of the odd ones.
std::array<size_t, 2> SidesOf(const std::vector<size_t>& layers, const Layer& visible) {
  std::array<size_t, 2> sides{visible.size(), 0};
  for (size_t level = 1; level <= layers.size(); ++level) sides[level % 2] += layers[level - 1];
  return sides;
}

class Dbms : public Kind {
 public:
  Dbms() : Kind({.number = 4, .name = "dbm", .takes_labels = true}) {}

  std::vector<size_t> ChooseLayers(std::vector<size_t> given, const TrainingOptions& /*options*/,
                                   size_t rows, const Layer& visible) const override {
    given = ChooseStack(std::move(given), rows, visible, name);
    std::apply(CheckShape, SidesOf(given, visible));
    return given;
  }
  size_t TrainingBytes(const TrainingOptions& options, const std::vector<size_t>& layers,
                       size_t rows, const Layer& visible) const override {
    const auto [even, odd] = SidesOf(layers, visible);
    return PretrainingBytes(OptionsOfLayers(options, layers), rows, visible) +
           rbm::TrainingBytes({}, UniformLayer(UnitType::kBinary, even),
                              UniformLayer(UnitType::kBinary, odd));
  }
  size_t CountStages(size_t layers, bool goes_on) const override {
    return goes_on ? 1 : layers + 1;
  }

  std::shared_ptr<Machine> Train(const MachineTask& task) const override {
    const TrainingData& data = task.data;
    TrainedStack layers = task.start != nullptr
                              ? static_cast<const DbmMachine*>(task.start)->layers()
                              : TurnedIntoDbm(Pretrain(task.stages, data,
                                                       OptionsOfLayers(task.options, task.layers)));
    layers.means[0] = data.base_means;
    const Layer even = JoinedLayer(layers.stack(), Side::kVisible);
    const Layer odd = JoinedLayer(layers.stack(), Side::kHidden);
    // Deep chains mix slowly, and inference takes most of the work that the effort pays for.
    const Recipe recipe = ChooseJointRecipe(task.options, data.train_rows, even, odd.size(),
                                            {.gibbs_steps = 8, .effort = 3, .infers = true});
    const auto& result = task.stages.RunStage(
        "joint training", true, recipe, data,
        [&](const Recipe& share) { return std::make_unique<DbmObjective>(share, data, layers); });
    Split(RbmWith(result[0], even, odd), layers.rbms);
    MeasureMeans(layers, data, even.size() + odd.size(), task.stages.execution());
    return std::make_shared<DbmMachine>(std::move(layers));
  }

  std::shared_ptr<Machine> Load(TensorReader& tensors,
                                std::vector<float> base_means) const override {
    TrainedStack layers = TrainedStack::Load(tensors, std::move(base_means), true);
    CheckShape(JoinedLayer(layers.stack(), Side::kVisible).size(),
               JoinedLayer(layers.stack(), Side::kHidden).size());
    return std::make_shared<DbmMachine>(std::move(layers));
  }
};

}  // namespace

const Kind& DbmKind() {
  static const Dbms kind;
  return kind;
}

const Kind& DbmMachine::kind() const { return DbmKind(); }

}  // namespace rbm
