#include "core/train/optimizer/optimizer.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/kernels/weight_update.h"
#include "core/train/optimizer/smoothing.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

// Of standardized columns. Without the upper limit, a column with few distinct values would gain
// likelihood for ever by shrinking onto them.
constexpr float kLowestPrecision = 0.01F;
constexpr float kHighestPrecision = 400;

// The step is in the logarithm of the precision, which keeps the variance positive. The unit's bias
// and weights grow with it, so that its mean given the hidden units stays where it is.
void UpdatePrecisions(const StepRule& rule, const ParameterBlock& block) {
  std::vector<float>& precision = block.input->precision;
  std::vector<float>& bias = block.input->bias;
  const Gradient& gradient = block.gradient;
  std::vector<float> slopes(precision.size());
  for (size_t u = 0; u < precision.size(); ++u) {
    if (precision[u] == 0) continue;
    slopes[u] = precision[u] * gradient.precision[u] + bias[u] * gradient.visible[u] +
                (AsArray(block.weights.row(u)) * AsArray(gradient.weights.row(u))).sum();
  }
  std::vector<float> steps(precision.size());
  UpdateValues(rule, slopes, block.state.memory.input_precision, steps);
  for (size_t u = 0; u < precision.size(); ++u) {
    if (precision[u] == 0) continue;
    const float factor =
        std::clamp(precision[u] * std::exp(steps[u]), kLowestPrecision, kHighestPrecision) /
        precision[u];
    precision[u] *= factor;
    bias[u] *= factor;
    AsArray(block.weights.row(u)) *= factor;
  }
}

// Centres the gradient, as the kernel otherwise would, and smooths it at either end that has
// levels.
void CentreAndSmooth(const WeightUpdate& update, const ParameterBlock& block,
                     const Execution& execution) {
  Matrix& gradient = block.gradient.weights;
  for (size_t r = 0; r < gradient.rows(); ++r) {
    AsArray(gradient.row(r)) -= update.row_offset[r] * AsArray(update.column_gradient) +
                                update.row_gradient[r] * AsArray(update.column_offset);
  }
  if (block.input_types != nullptr)
    SmoothOverLevels(*block.input_types, block.state.input_means, gradient, execution);
  if (!HasOrderedUnits(block.output)) return;
  Matrix transposed = Transposed(gradient);
  SmoothOverLevels(
      block.output,
      block.output_data_means.empty() ? block.state.output_means : block.output_data_means,
      transposed, execution);
  gradient = Transposed(transposed);
}

void UpdatePresentWeights(WeightUpdate update, const ParameterBlock& block,
                          const Execution& execution) {
  std::vector<float> zeros;
  if ((block.input_types != nullptr && HasOrderedUnits(*block.input_types)) ||
      HasOrderedUnits(block.output)) {
    CentreAndSmooth(update, block, execution);
    zeros.resize(std::max(block.weights.rows(), block.weights.cols()));
    update.row_gradient = std::span(zeros).first(block.weights.rows());
    update.column_gradient = std::span(zeros).first(block.weights.cols());
  }
  // Absent weights get the gradient that centring turns into zero.
  for (const auto& [top, rows, left, cols] : block.absent) {
    for (size_t r = top; r < top + rows; ++r) {
      AsArray(block.gradient.weights.row(r).subspan(left, cols)) =
          update.row_offset[r] * AsArray(update.column_gradient.subspan(left, cols)) +
          update.row_gradient[r] * AsArray(update.column_offset.subspan(left, cols));
    }
  }
  std::vector<float> unused(block.input == nullptr ? block.weights.rows() : 0);
  UpdateWeights(update, block.gradient.weights, block.state.memory.weights, block.weights,
                block.transposed, block.input == nullptr ? unused : block.input->bias,
                block.output.bias, execution);
  // That leaves them a rounding error.
  for (const auto& [top, rows, left, cols] : block.absent) {
    AsEigen(block.weights.view().Slice(top, rows).Columns(left, cols)).setZero();
    AsEigen(block.transposed.view().Slice(left, cols).Columns(top, rows)).setZero();
  }
}

void Update(const Settings& settings, size_t step, float rate, const ParameterBlock& block,
            const Execution& execution) {
  OptimizerState& state = block.state;
  Gradient& gradient = block.gradient;
  // A sliding mean starts as the plain mean of all its terms.
  const float newest_share = std::max(tuning::kNewestShare, 1.0F / (step + 1));
  const auto slide = [&](std::vector<float>& means, const std::vector<float>& newest) {
    if (!newest.empty()) AsArray(means) += newest_share * (AsArray(newest) - AsArray(means));
  };
  slide(state.output_means, gradient.hidden_data_mean);
  slide(state.input_means, gradient.visible_data_mean);

  const bool centred = settings.optimizer == Optimizer::kRmsProp;
  const StepRule rule = centred ? StepRule{rate, true, 1 - newest_share, settings.epsilon}
                                : StepRule{rate, false, settings.momentum, 0};
  if (block.input != nullptr && !block.input->discrete()) UpdatePrecisions(rule, block);
  const size_t rows = block.weights.rows();
  const size_t cols = block.weights.cols();
  const std::vector<float> zeros(centred ? 0 : std::max(rows, cols));
  UpdatePresentWeights(
      {.rule = rule,
       .weight_decay = settings.weight_decay,
       .l1 = settings.l1,
       .row_offset = centred ? state.input_means : std::span(zeros).first(rows),
       .column_offset = centred ? state.output_means : std::span(zeros).first(cols),
       .row_gradient = gradient.visible,
       .column_gradient = gradient.hidden},
      block, execution);

  if (settings.sparsity_target > 0)
    AsArray(gradient.hidden) += settings.sparsity_target - AsArray(gradient.hidden_data_mean);
  if (block.input != nullptr)
    UpdateValues(rule, gradient.visible, state.memory.input_bias, block.input->bias);
  UpdateValues(rule, gradient.hidden, state.memory.output_bias, block.output.bias);
}

void Average(const Settings& settings, size_t steps, const ParameterBlock& block) {
  const double window = std::min<double>(settings.mean_share * steps, settings.longest_mean);
  // Neighbouring steps differ little, so a long window needs only some of them.
  const size_t stride = window >= 64 ? 8 : 1;
  if (steps % stride != 0) return;
  const auto share = static_cast<float>(stride / std::max(window, 1.0));
  const auto move = [share](auto old, auto newest) { old += share * (newest - old); };
  Parameters& mean = block.state.mean;
  move(AsEigen(mean.weights.view()), AsEigen(block.weights.view()));
  move(AsArray(mean.output_bias), AsArray(block.output.bias));
  if (block.input == nullptr) return;
  move(AsArray(mean.input_bias), AsArray(block.input->bias));
  move(AsArray(mean.input_precision), AsArray(block.input->precision));
}

}  // namespace

void ApplyGradients(const Settings& settings, size_t step, double rate_factor,
                    std::span<const ParameterBlock> blocks, const Execution& execution) {
  if (step < settings.warm_up) rate_factor *= (step + 1.0) / settings.warm_up;
  const auto rate = static_cast<float>(rate_factor * settings.learning_rate);
  for (const ParameterBlock& block : blocks) {
    Update(settings, step, rate, block, execution);
    if (settings.mean_share > 0) Average(settings, step + 1, block);
  }
}

}  // namespace rbm
