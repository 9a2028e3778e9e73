#include "core/train/fine_tuning.h"

#include "core/base/eigen.h"
#include "core/evaluate/fit.h"
#include "core/model/mean_field.h"
#include "core/sample/clamping.h"
#include "core/train/backprop.h"
#include "core/train/monitor.h"

namespace rbm {
namespace {

RowSet Shuffled(RowSet rows, RandomKey key) {
  rows.Shuffle(key);
  return rows;
}

// The network learns from (value - offset) * scale.
struct InputScaling {
  explicit InputScaling(size_t units) : offsets(units), scales(units, 1) {}

  // The first layer that gives the same fields from scaled rows, or if `back` from plain ones.
  Rbm Convert(Rbm layer, bool back) const {
    for (size_t u = 0; u < scales.size(); ++u) {
      auto weights = AsArray(layer.weights.row(u));
      if (back) weights *= scales[u];
      AsArray(layer.hidden.bias) += (back ? -offsets[u] : offsets[u]) * weights;
      if (!back) weights /= scales[u];
    }
    return FeedForward(std::move(layer.weights), std::move(layer.hidden));
  }

  std::vector<float> offsets;
  std::vector<float> scales;
};

// A measurement that happens to lie within [0, 1] is a binary column, but may vary far too little
// for steps of the usual size. Such columns are standardized.
InputScaling ScalingOf(const TrainingData& data, const Layer& visible) {
  const size_t rows = std::min(data.train.size(), RowsPerBlock(visible.size()));
  const Matrix sample = Shuffled(data.train, {}).Values(0, rows);
  InputScaling scaling(visible.size());
  for (const Group& variable : visible.Variables()) {
    if (variable.type != UnitType::kBinary) continue;
    const auto column = AsEigen(sample.view()).col(variable.first).array();
    const auto between = column > 0 && column < 1;
    if (static_cast<size_t>(between.count()) * 10 <
        static_cast<size_t>((column >= 0).count()) * 9 + 1)
      continue;
    const float mean = between.select(column, 0).sum() / between.count();
    const float variance = between.select(column - mean, 0).square().sum() / between.count();
    scaling.offsets[variable.first] = mean;
    scaling.scales[variable.first] = 1 / std::sqrt(variance + 1e-6F);
  }
  scaling.offsets = data.team.Mean(scaling.offsets);
  scaling.scales = data.team.Mean(scaling.scales);
  return scaling;
}

class Network : public Trainee {
 public:
  Network(const Recipe& recipe, const TrainingData& data, const Model& model,
          const InputScaling& scaling)
      : recipe_(recipe),
        data_(data),
        model_(model),
        scaling_(scaling),
        base_(LayerWithMeans(model.visible(), data.base_means)) {
    for (Rbm layer : model.network) {
      if (learners.empty()) layer = scaling.Convert(std::move(layer), false);
      std::vector<float> means = NeutralMeans(layer.visible);
      learners.emplace_back(recipe.settings, LearnerState(std::move(layer), std::move(means)));
    }
  }

  void Gather(const Batch& batch, const Execution& execution) override {
    Stack layers;
    std::vector<Gradient*> gradients;
    for (Learner& learner : learners) {
      layers.push_back(&learner.state().rbm);
      gradients.push_back(&learner.gradient());
    }
    const RandomKey key =
        RandomKey(recipe_.settings.seed).With(Purpose::kDropout).With(learners[0].state().steps);
    ForwardPass(layers, model_.kind == ModelKind::kRbm, Inputs(batch, execution),
                {recipe_.input_dropout, recipe_.hidden_dropout, key}, execution)
        .Backpropagate(Targets(batch).view(), gradients);
  }

  std::vector<size_t> Checkpoints() const override { return SpaceCheckpoints(recipe_.updates, 14); }

  Checkpoint Score(const std::vector<Rbm>& result, size_t updates, Schedule& /*schedule*/,
                   const Execution& execution) override {
    Checkpoint scored{.updates = updates};
    scored.train_log_likelihood = Measure(result, data_.train, 1000, execution).first.value;
    if (data_.valid.size() == 0) return scored;
    const auto [likelihood, error] = Measure(result, data_.valid, 10'000, execution);
    scored.valid_log_likelihood = likelihood.value;
    scored.valid_error = error;
    // A few rows swing the score of a small set, and early checkpoints would win by chance.
    scored.uncertainty = (model_.labels.empty() ? 1 : 2) * likelihood.standard_error;
    return scored;
  }

 private:
  Matrix Inputs(const Batch& batch, const Execution& execution) const {
    Matrix rows = batch.rows.Values(batch.first, batch.count);
    // A bit that is drawn for a measurement would be far outside its range.
    for (size_t r = 0; r < rows.rows() && batch.rows.has_holes(); ++r) {
      const auto offsets = AsArray(scaling_.offsets);
      AsArray(rows.row(r)) =
          (AsArray(rows.row(r)).isNaN() && offsets != 0).select(offsets, AsArray(rows.row(r)));
    }
    const RandomKey key = batch.key.With(Purpose::kHoles).With(batch.first);
    if (HasHoles(rows.view()) && model_.kind == ModelKind::kDbm) {
      MeanField(model_.stack(), model_.TypicalMeans(), rows.view(), {}, kFillingSteps, execution)
          .DrawHoles(key, rows.view());
    } else if (HasHoles(rows.view())) {
      rows = ToMatrix(DrawHoles({model_.rbm, base_}, data_.base_means, rows.view(), kFillingSteps,
                                key, execution)
                          .view());
    }
    for (size_t r = 0; r < rows.rows(); ++r)
      AsArray(rows.row(r)) =
          (AsArray(rows.row(r)) - AsArray(scaling_.offsets)) * AsArray(scaling_.scales);
    return rows;
  }

  Matrix Targets(const Batch& batch) const {
    if (model_.labels.empty()) return batch.rows.Values(batch.first, batch.count);
    Matrix targets(batch.count, model_.labels.size());
    for (size_t r = 0; r < batch.count; ++r) targets(r, batch.rows.LabelAt(batch.first + r)) = 1;
    return targets;
  }

  // The mean log-probability of the targets, and the mean error.
  std::pair<Estimate, double> Measure(const std::vector<Rbm>& layers, const RowSet& all,
                                      size_t at_most, const Execution& execution) const {
    const RandomKey key = RandomKey(recipe_.settings.seed).With(Purpose::kMonitor);
    const RowSet rows = Shuffled(all, key);
    std::vector<double> scores;
    double error = 0;
    ForEachBlock(std::min(at_most, rows.size()), RowsPerBlock(model_.Width()),
                 [&](size_t first, size_t count) {
                   execution.ThrowIfCancelled();
                   const Batch batch{rows, first, count, key};
                   const ForwardPass pass(StackOf(layers), model_.kind == ModelKind::kRbm,
                                          Inputs(batch, execution), {}, execution);
                   const Matrix targets = Targets(batch);
                   std::ranges::copy(pass.LogProbabilities(targets.view()),
                                     std::back_inserter(scores));
                   if (model_.labels.empty())
                     error += SquaredError(model_.visible(), targets.view(), pass.means());
                   for (size_t r = 0; r < count && !model_.labels.empty(); ++r) {
                     const std::span<const float> chances = pass.means().row(r);
                     error += 1 - targets(r, std::ranges::max_element(chances) - chances.begin());
                   }
                 });
    return {Mean(scores), error / scores.size()};
  }

  Recipe recipe_;
  const TrainingData& data_;
  const Model& model_;
  const InputScaling& scaling_;
  Layer base_;
};

}  // namespace

std::vector<Rbm> Unroll(const Stack& stack) {
  std::vector<Rbm> network;
  for (const Rbm* rbm : stack) network.push_back(FeedForward(rbm->weights, rbm->hidden));
  for (size_t level = stack.size(); level-- > 0;) {
    Matrix weights = stack[level]->transposed;
    Layer output = stack[level]->visible;
    // At a precision of 1, a Gaussian unit's field is its mean, and its loss the squared error.
    for (size_t u = 0; u < output.precision.size(); ++u) {
      if (output.precision[u] == 0) continue;
      AsEigen(weights.view()).col(u) /= output.precision[u];
      output.bias[u] /= std::exchange(output.precision[u], 1);
    }
    network.push_back(FeedForward(std::move(weights), std::move(output)));
  }
  return network;
}

std::vector<Rbm> UntrainedClassifier(const Model& model, uint64_t seed) {
  const Stack stack = model.stack();
  std::vector<Rbm> network;
  for (size_t level = 1; level <= stack.size(); ++level) {
    Layer output = stack[level - 1]->hidden;
    if (model.kind == ModelKind::kDbm && level < stack.size()) {
      // The typical input from above becomes part of the bias.
      const std::vector<float>& above = model.hidden_means[level];
      Infer(*stack[level], Side::kVisible, ConstMatrixView{above.data(), 1, above.size(), 0},
            {.fields = {output.bias.data(), 1, output.size(), 0}});
    }
    network.push_back(FeedForward(stack[level - 1]->weights, std::move(output)));
  }
  // The hidden units may have learned nothing, and must then not all learn the same from the
  // labels.
  Matrix weights(model.hidden().size(), model.labels.size());
  const RandomKey key = RandomKey(seed).With(Purpose::kInitialWeights).With(Purpose::kLayers);
  for (size_t j = 0; j < weights.rows(); ++j) {
    for (size_t label = 0; label < weights.cols(); ++label)
      weights(j, label) =
          static_cast<float>(key.With(j).With(label).Normal() / std::sqrt(weights.rows()));
  }
  network.push_back(
      FeedForward(std::move(weights), UniformLayer(UnitType::kCategorical, model.labels.size())));
  return network;
}

void FineTune(Course& course, const TrainingData& data, const TrainingOptions& options,
              Model& model) {
  const bool labels = !model.labels.empty();
  course.BeginStage(labels ? "fine-tuning for the labels" : "fine-tuning for reconstruction",
                    !labels);
  const InputScaling scaling =
      labels ? ScalingOf(data, model.visible()) : InputScaling(model.visible().size());
  const RunState& run = course.Run(
      ChooseFineTuning(options, data.train_rows, StackOf(model.network), labels), data, 1,
      [&](const Recipe& share) { return std::make_unique<Network>(share, data, model, scaling); });
  course.EndStage(run.summary);
  model.network = run.result;
  model.network[0] = scaling.Convert(std::move(model.network[0]), true);
}

}  // namespace rbm
