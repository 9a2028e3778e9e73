#include "core/train/loop/fine_tuning.h"

#include "core/base/eigen.h"
#include "core/evaluate/fit.h"
#include "core/train/loop/monitor.h"
#include "core/train/optimizer/backprop.h"
#include "core/train/tuning.h"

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
  Dense Convert(Dense layer, bool back) const {
    for (size_t u = 0; u < scales.size(); ++u) {
      auto weights = AsArray(layer.weights.row(u));
      if (back) weights *= scales[u];
      AsArray(layer.output.bias) += (back ? -offsets[u] : offsets[u]) * weights;
      if (!back) weights /= scales[u];
    }
    return {std::move(layer.weights), std::move(layer.output)};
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
  scaling.offsets = data.processes.Mean(scaling.offsets);
  scaling.scales = data.processes.Mean(scaling.scales);
  return scaling;
}

std::vector<Dense> NetworkWith(const std::vector<Parameters>& values, Network shapes) {
  std::vector<Dense> network;
  for (const Dense& layer : shapes)
    network.push_back(DenseWith(values[network.size()], layer.output));
  return network;
}

// The log-probability that a network gives to its targets.
class NetworkObjective : public Objective {
 public:
  NetworkObjective(const Recipe& recipe, const TrainingData& data, const FineTuning& task,
                   const InputScaling& scaling)
      : recipe_(recipe), data_(data), task_(task), scaling_(scaling) {
    for (const Dense& layer : task.network) {
      layers_.emplace_back(layers_.empty() ? scaling.Convert(layer, false) : layer,
                           NeutralMeans(UniformLayer(UnitType::kBinary, layer.inputs())));
    }
  }

  std::vector<ParameterBlock> Blocks() override {
    std::vector<ParameterBlock> blocks;
    for (Trainable<Dense>& layer : layers_) blocks.push_back(layer.block());
    if (!task_.encode) blocks.front().input_types = &data_.train.layer();
    if (!task_.labels) blocks.back().output_data_means = data_.base_means;
    return blocks;
  }

  void ComputeGradients(const Batch& batch, const Execution& execution) override {
    std::vector<const Dense*> layers;
    std::vector<Gradient*> gradients;
    for (Trainable<Dense>& layer : layers_) {
      layers.push_back(&layer.layers);
      gradients.push_back(&layer.gradient);
    }
    const RandomKey key = RandomKey(recipe_.settings.seed).With(Purpose::kDropout).With(batch.step);
    ForwardPass(layers, SumsOut(), Inputs(batch),
                {recipe_.input_dropout, recipe_.hidden_dropout, key}, execution)
        .Backpropagate(Targets(batch).view(), gradients);
  }

  std::vector<size_t> ScoredUpdates() const override {
    return SpaceCurvePoints(recipe_.updates, tuning::kMostCurvePoints);
  }

  CurvePoint Score(const std::vector<Parameters>& result, size_t updates, Schedule& /*schedule*/,
                   const Execution& execution) override {
    const std::vector<Dense> network = NetworkWith(result, task_.network);
    CurvePoint scored{.updates = updates};
    scored.train_log_likelihood =
        Measure(network, data_.train, tuning::kScoredTrainRows, execution).first.value;
    if (data_.valid.size() == 0) return scored;
    const auto [likelihood, error] =
        Measure(network, data_.valid, tuning::kScoredValidRows, execution);
    scored.valid_log_likelihood = likelihood.value;
    scored.valid_error = error;
    // A few rows swing the score of a small set, and early points would win by chance.
    scored.uncertainty = (task_.labels ? 2 : 1) * likelihood.standard_error;
    return scored;
  }

 private:
  bool SumsOut() const { return task_.labels && IsClassificationRbm(task_.network); }

  Matrix Inputs(const Batch& batch) const {
    Matrix rows = batch.rows.Values(batch.first, batch.count);
    // A bit that is drawn for a measurement would be far outside its range.
    for (size_t r = 0; r < rows.rows() && batch.rows.has_holes() && !task_.encode; ++r) {
      const auto offsets = AsArray(scaling_.offsets);
      AsArray(rows.row(r)) =
          (AsArray(rows.row(r)).isNaN() && offsets != 0).select(offsets, AsArray(rows.row(r)));
    }
    if (HasHoles(rows.view()))
      task_.draw_holes(rows.view(), batch.key.With(Purpose::kHoles).With(batch.first));
    if (task_.encode) return task_.encode(rows.view());
    for (size_t r = 0; r < rows.rows(); ++r)
      AsArray(rows.row(r)) =
          (AsArray(rows.row(r)) - AsArray(scaling_.offsets)) * AsArray(scaling_.scales);
    return rows;
  }

  Matrix Targets(const Batch& batch) const {
    if (!task_.labels) return batch.rows.Values(batch.first, batch.count);
    Matrix targets(batch.count, task_.network.back().output.size());
    for (size_t r = 0; r < batch.count; ++r) targets(r, batch.rows.LabelAt(batch.first + r)) = 1;
    return targets;
  }

  // The mean log-probability of the targets, and the mean error.
  std::pair<Estimate, double> Measure(Network network, const RowSet& all, size_t at_most,
                                      const Execution& execution) const {
    const RandomKey key = RandomKey(recipe_.settings.seed).With(Purpose::kMonitor);
    const RowSet rows = Shuffled(all, key);
    std::vector<const Dense*> layers;
    for (const Dense& layer : network) layers.push_back(&layer);
    std::vector<double> scores;
    double error = 0;
    ForEachBlock(
        std::min(at_most, rows.size()), RowsPerBlock(task_.width), [&](size_t first, size_t count) {
          execution.ThrowIfCancelled();
          const Batch batch{rows, first, count, key};
          const ForwardPass pass(layers, SumsOut(), Inputs(batch), {}, execution);
          const Matrix targets = Targets(batch);
          std::ranges::copy(pass.LogProbabilities(targets.view()), std::back_inserter(scores));
          if (!task_.labels) error += SquaredError(rows.layer(), targets.view(), pass.means());
          for (size_t r = 0; r < count && task_.labels; ++r) {
            const std::span<const float> chances = pass.means().row(r);
            error += 1 - targets(r, std::ranges::max_element(chances) - chances.begin());
          }
        });
    return {Mean(scores), error / scores.size()};
  }

  Recipe recipe_;
  const TrainingData& data_;
  const FineTuning& task_;
  const InputScaling& scaling_;
  std::vector<Trainable<Dense>> layers_;
};

}  // namespace

std::vector<Dense> FineTune(Stages& stages, const TrainingData& data,
                            const TrainingOptions& options, const FineTuning& task) {
  const Layer& visible = data.train.layer();
  const InputScaling scaling = task.labels && !task.encode ? ScalingOf(data, visible)
                                                           : InputScaling(task.network[0].inputs());
  const std::vector<Parameters>& result = stages.RunStage(
      task.labels ? "fine-tuning for the labels" : "fine-tuning for reconstruction", !task.labels,
      ChooseFineTuning(options, data.train_rows, visible, task.network, task.labels), data,
      [&](const Recipe& share) {
        return std::make_unique<NetworkObjective>(share, data, task, scaling);
      });
  std::vector<Dense> network = NetworkWith(result, task.network);
  network[0] = scaling.Convert(std::move(network[0]), true);
  return network;
}

}  // namespace rbm
