// The kind conv: its layers are trained greedily, each on the pooled states of those below.

#include "core/kinds/conv/conv_machine.h"
#include "core/kinds/conv/conv_objective.h"
#include "core/kinds/conv/conv_recipe.h"
#include "core/kinds/conv/conv_tuning.h"
#include "core/kinds/conv/holes.h"
#include "core/kinds/kind.h"

namespace rbm {
namespace {

// The rows as states of the top layer's pooled units. Borrows the layers and the base.
RowSet Above(const RowSet& rows, std::span<const ConvRbm> layers, const Layer& base,
             const Execution& execution) {
  return rows.Lifted(layers.back().pooled(), [=, &base](RowsView drawn, RandomKey key) {
    Matrix whole = ToMatrix(drawn);
    DrawHoles(layers[0], base, whole.view(), key, execution);
    States states = layers.back().pooled().MakeStates(drawn.rows());
    PassUp(layers, whole.view(), {.states = states.view(), .key = key}, execution);
    return states;
  });
}

ConvRbm TrainLayer(Stages& stages, const TrainingData& data, const TrainingOptions& options,
                   const ConvRbm& start, float sparsity) {
  const Recipe recipe = ChooseConvRecipe(options, data.train_rows, start.shape());
  const auto make = [&](const Recipe& share) {
    return std::make_unique<ConvObjective>(share, data, start, sparsity);
  };
  const RunState& run = stages.Run(recipe, data, 1, make);
  TrainingSummary summary = stages.Judged(run, recipe, data, make);
  summary.options.filter = start.shape().filter_side;
  summary.options.pool = start.shape().pool_side;
  summary.options.sparsity_target = sparsity;
  stages.End(std::move(summary));
  return ConvObjective::RbmOf(run.result, start);
}

void CheckSameShape(const TrainingOptions& options, const ConvShape& shape) {
  if (options.filter.value_or(shape.filter_side) == shape.filter_side &&
      options.pool.value_or(shape.pool_side) == shape.pool_side)
    return;
  Reject(
      "the model has a filter of {} and a pool of {}; only training from scratch can change that",
      shape.filter_side, shape.pool_side);
}

size_t BytesToTrain(const ConvShape& shape, const Settings& settings) {
  using namespace conv_tuning;
  const size_t states = settings.batch_size + settings.chains.value().count;
  // Each part of a batch has sums of its own, and the optimizer has its copies.
  const size_t parameters =
      shape.filter().size() * Matrix::StrideFor(shape.filters) + 4 * shape.input.size();
  const size_t sampled = std::min(kSampledCells, kScoredRows * shape.input.size());
  return sizeof(float) * ((kMostPartsOfBatch + 20) * parameters + 2 * sampled +
                          4 * (states + 2 * kScoringChains) * shape.input.size() +
                          states * shape.pooled().size()) +
         kMostPartsOfBatch * RowPassBytes(shape);
}

// Before the rows have been seen, their texture may be either.
template <typename Measure>
size_t MostOverTextures(const TrainingOptions& options, const Layer& visible, Measure measure) {
  return std::max(measure(PlanLayers(options, visible, Texture::kStrokes)),
                  measure(PlanLayers(options, visible, Texture::kAreas)));
}

class Convs : public Kind {
 public:
  Convs() : Kind({.number = 7, .name = "conv", .takes_labels = true, .shares_filters = true}) {}

  std::vector<size_t> ChooseLayers(std::vector<size_t> given, const TrainingOptions& options,
                                   size_t /*rows*/, const Layer& visible) const override {
    if (options.sampler == Sampler::kPt || options.sampler == Sampler::kPtt)
      Reject("a conv is trained without tempering; choose the sampler cd or pcd");
    const size_t most = MostOverTextures(options, visible, [](const std::vector<ConvPlan>& plans) {
      return plans[0].shape.filters;
    });
    return given.empty() ? std::vector{most} : given;
  }

  size_t TrainingBytes(const TrainingOptions& options, const std::vector<size_t>& /*layers*/,
                       size_t rows, const Layer& visible) const override {
    return MostOverTextures(options, visible, [&](const std::vector<ConvPlan>& plans) {
      size_t bytes = 0;
      for (const ConvPlan& plan : plans)
        bytes += BytesToTrain(plan.shape, ChooseConvRecipe(options, rows, plan.shape).settings);
      return bytes;
    });
  }

  size_t TopUnits(const TrainingOptions& options, const std::vector<size_t>& /*layers*/,
                  const Layer& visible) const override {
    return MostOverTextures(options, visible, [](const std::vector<ConvPlan>& plans) {
      return plans.back().shape.pooled().size();
    });
  }

  size_t CountStages(size_t layers, bool /*goes_on*/) const override { return layers; }

  std::shared_ptr<Machine> Train(const MachineTask& task) const override {
    const auto* start = static_cast<const ConvMachine*>(task.start);
    if (start != nullptr) CheckSameShape(task.options, start->layers()[0].shape());
    const TrainingData& rows = task.data;
    const Layer base = LayerWithMeans(rows.train.layer(), rows.base_means);
    const Execution& execution = task.stages.execution();
    const std::vector<ConvPlan> plans = PlanLayers(task.options, base, TextureOf(rows));
    std::vector<ConvRbm> layers;
    // The lifted rows borrow the layers.
    layers.reserve(plans.size());
    for (TrainingOptions options = task.options; const ConvPlan& plan : plans) {
      const size_t level = layers.size();
      std::optional<TrainingData> lifted;
      if (level != 0) {
        lifted.emplace(Above(rows.train, layers, base, execution),
                       Above(rows.valid, layers, base, execution), rows.processes);
        options.seed = RandomKey(task.options.seed).With(level + 1).bits() >> 11;
      }
      const TrainingData& data = lifted ? *lifted : rows;
      const ConvRbm first = start != nullptr ? start->layers()[level]
                                             : InitialConvRbm(plan, data.train.layer(),
                                                              data.base_means, options.seed);
      task.stages.Begin(task.stages.count() == 1 ? "" : fmt::format("layer {}", level + 1),
                        level == 0);
      layers.push_back(TrainLayer(task.stages, data, options, first, plan.sparsity));
    }
    return std::make_shared<ConvMachine>(std::move(layers), rows.base_means);
  }

  bool Recognizes(const TensorReader& tensors) const override {
    return ConvMachine::Recognizes(tensors);
  }

  std::shared_ptr<Machine> Load(TensorReader& tensors,
                                std::vector<float> base_means) const override {
    return ConvMachine::Load(tensors, std::move(base_means));
  }
};

}  // namespace

const Kind& ConvKind() {
  static const Convs kind;
  return kind;
}

const Kind& ConvMachine::kind() const { return ConvKind(); }

}  // namespace rbm
