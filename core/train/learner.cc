#include "core/train/learner.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/sample/clamping.h"

namespace rbm {
namespace {

constexpr float kSparsityCost = 1;
// Of standardized columns. Without the upper limit, a column with few distinct values would gain
// likelihood for ever by shrinking onto them.
constexpr float kLowestPrecision = 0.01F;
constexpr float kHighestPrecision = 400;

// The weight of the newest term in a sliding mean, which starts as the plain mean of all terms.
float NewestShare(size_t steps, float at_least) { return std::max(at_least, 1.0F / (steps + 1)); }

}  // namespace

Rbm InitialRbm(const Layer& visible, std::span<const float> visible_means, const Layer& hidden,
               uint64_t seed) {
  CheckShape(visible.size(), hidden.size());
  constexpr double kSpread = 0.01;
  const RandomKey key = RandomKey(seed).With(Purpose::kInitialWeights);
  const std::vector<float> hidden_means = NeutralMeans(hidden);
  Matrix weights(visible.size(), hidden.size());
  Layer lower = LayerWithMeans(visible, visible_means);
  Layer upper = hidden;
  std::ranges::fill(upper.bias, 0.0F);
  for (size_t i = 0; i < lower.size(); ++i) {
    for (size_t j = 0; j < upper.size(); ++j) {
      weights(i, j) = static_cast<float>(kSpread * key.With(i).With(j).Normal());
      // The biases cancel the weights' mean effect, so the layers start at their intended means.
      lower.bias[i] -= weights(i, j) * hidden_means[j];
      upper.bias[j] -= weights(i, j) * visible_means[i];
    }
  }
  return {std::move(weights), std::move(lower), std::move(upper)};
}

LearnerState::LearnerState(Rbm start, std::vector<float> means)
    : rbm(std::move(start)),
      visible_means(std::move(means)),
      hidden_means(rbm.hidden.size()),
      weight_memory(rbm.visible.size(), rbm.hidden.size()),
      visible_memory(rbm.visible.size()),
      hidden_memory(rbm.hidden.size()),
      precision_memory(rbm.visible.precision.size()),
      mean_weights(rbm.weights),
      mean_visible_bias(rbm.visible.bias),
      mean_hidden_bias(rbm.hidden.bias),
      mean_precision(rbm.visible.precision) {}

Learner::Learner(const Settings& settings, LearnerState state)
    : settings_(settings),
      state_(std::move(state)),
      base_(LayerWithMeans(state_.rbm.visible, state_.visible_means)),
      gradient_(state_.rbm.visible.size(), state_.rbm.hidden.size()) {}

void Learner::set_visible_means(std::vector<float> means) {
  base_ = LayerWithMeans(state_.rbm.visible, means);
  state_.visible_means = std::move(means);
}

void Learner::Step(RowsView batch, double rate_factor, const Execution& execution) {
  Gather(batch, {}, execution);
  Apply(rate_factor, execution);
}

void Learner::Apply(double rate_factor, const Execution& execution) {
  if (state_.steps < settings_.warm_up) rate_factor *= (state_.steps + 1.0) / settings_.warm_up;
  Update(static_cast<float>(rate_factor * settings_.learning_rate), execution);
  ++state_.steps;
  if (settings_.mean_share > 0) Average();
}

void Learner::Gather(RowsView batch, ConstMatrixView hidden_means, const Execution& execution) {
  const Rbm& rbm = state_.rbm;
  const TemperedRbm path(rbm, base_);
  batch_rows_ = batch.rows();
  const size_t samples = NegativePhase::Samples(settings_, batch_rows_);
  if (visible_.rows() != batch_rows_ + samples) {
    visible_ = rbm.visible.MakeStates(batch_rows_ + samples);
    hidden_ = Matrix(batch_rows_ + samples, rbm.hidden.size());
  }
  if (HasHoles(batch)) {
    // The gradient of a row with holes is the mean of the gradients of its completions.
    const RandomKey key = RandomKey(settings_.seed).With(state_.steps);
    CopyRows(DrawHoles(path, state_.visible_means, batch.floats(), settings_.filling_steps, key,
                       execution)
                 .view(),
             visible_.view());
  } else {
    CopyRows(batch, visible_.view());
  }
  batch = last_batch();
  state_.negative_phase.Advance(settings_, path, batch, state_.steps,
                                visible_.view().Slice(batch_rows_, samples),
                                hidden_.view().Slice(batch_rows_, samples), execution);
  if (hidden_means.empty()) {
    Infer(rbm, Side::kHidden, batch, {.means = hidden_.view()}, execution);
  } else {
    CopyRows(hidden_means, hidden_.view());
  }
  ComputeGradient(visible_.view(), batch.rows(), hidden_, gradient_, execution);
}

void Learner::Update(float rate, const Execution& execution) {
  Rbm& rbm = state_.rbm;
  const auto slide = [&](std::vector<float>& means, const std::vector<float>& newest) {
    if (!newest.empty())
      AsArray(means) += NewestShare(state_.steps, 0.01F) * (AsArray(newest) - AsArray(means));
  };
  slide(state_.hidden_means, gradient_.hidden_data_mean);
  slide(state_.visible_means, gradient_.visible_data_mean);

  const bool centred = settings_.optimizer == Optimizer::kRmsProp;
  const StepRule rule =
      centred ? StepRule{rate, true, 1 - NewestShare(state_.steps, 0.01F), settings_.epsilon}
              : StepRule{rate, false, settings_.momentum, 0};
  if (!rbm.visible.discrete()) UpdatePrecisions(rule);
  const std::vector<float> zeros(centred ? 0 : std::max(rbm.visible.size(), rbm.hidden.size()));
  const WeightUpdate update{
      .rule = rule,
      .weight_decay = settings_.weight_decay,
      .l1 = settings_.l1,
      .row_offset = centred ? state_.visible_means : std::span(zeros).first(rbm.visible.size()),
      .column_offset = centred ? state_.hidden_means : std::span(zeros).first(rbm.hidden.size()),
      .row_gradient = gradient_.visible,
      .column_gradient = gradient_.hidden,
  };
  ClearAbsent(&update);
  UpdateWeights(update, gradient_.weights, state_.weight_memory, rbm.weights, rbm.transposed,
                rbm.visible.bias, rbm.hidden.bias, execution);
  ClearAbsent(nullptr);

  if (settings_.sparsity_target > 0) {
    AsArray(gradient_.hidden) +=
        kSparsityCost * (settings_.sparsity_target - AsArray(gradient_.hidden_data_mean));
  }
  UpdateValues(rule, gradient_.visible, state_.visible_memory, rbm.visible.bias);
  UpdateValues(rule, gradient_.hidden, state_.hidden_memory, rbm.hidden.bias);
}

// Before an update, gives the absent weights the gradient that centring turns into zero. After it,
// takes away the rounding error.
void Learner::ClearAbsent(const WeightUpdate* before) {
  for (const auto& [top, rows, left, cols] : absent_) {
    if (before == nullptr) {
      AsEigen(state_.rbm.weights.view().Slice(top, rows).Columns(left, cols)).setZero();
      AsEigen(state_.rbm.transposed.view().Slice(left, cols).Columns(top, rows)).setZero();
      continue;
    }
    for (size_t r = top; r < top + rows; ++r) {
      AsArray(gradient_.weights.row(r).subspan(left, cols)) =
          before->row_offset[r] * AsArray(before->column_gradient.subspan(left, cols)) +
          before->row_gradient[r] * AsArray(before->column_offset.subspan(left, cols));
    }
  }
}

// The step is in the logarithm of the precision, which keeps the variance positive. The unit's bias
// and weights grow with it, so that its mean given the hidden units stays where it is.
void Learner::UpdatePrecisions(const StepRule& rule) {
  Rbm& rbm = state_.rbm;
  std::vector<float>& precision = rbm.visible.precision;
  std::vector<float> slopes(precision.size());
  for (size_t u = 0; u < precision.size(); ++u) {
    if (precision[u] == 0) continue;
    slopes[u] = precision[u] * gradient_.precision[u] + rbm.visible.bias[u] * gradient_.visible[u] +
                (AsArray(rbm.weights.row(u)) * AsArray(gradient_.weights.row(u))).sum();
  }
  std::vector<float> steps(precision.size());
  UpdateValues(rule, slopes, state_.precision_memory, steps);
  for (size_t u = 0; u < precision.size(); ++u) {
    if (precision[u] == 0) continue;
    const float factor =
        std::clamp(precision[u] * std::exp(steps[u]), kLowestPrecision, kHighestPrecision) /
        precision[u];
    precision[u] *= factor;
    rbm.visible.bias[u] *= factor;
    AsArray(rbm.weights.row(u)) *= factor;
  }
}

void Learner::Average() {
  const double window =
      std::min<double>(settings_.mean_share * state_.steps, settings_.longest_mean);
  // Neighbouring steps differ little, so a long window needs only some of them.
  const size_t stride = window >= 64 ? 8 : 1;
  if (state_.steps % stride != 0) return;
  const auto share = static_cast<float>(stride / std::max(window, 1.0));
  const auto move = [share](auto mean, auto newest) { mean += share * (newest - mean); };
  move(AsEigen(state_.mean_weights.view()), AsEigen(state_.rbm.weights.view()));
  move(AsArray(state_.mean_visible_bias), AsArray(state_.rbm.visible.bias));
  move(AsArray(state_.mean_hidden_bias), AsArray(state_.rbm.hidden.bias));
  move(AsArray(state_.mean_precision), AsArray(state_.rbm.visible.precision));
}

Rbm Learner::Result() const {
  if (settings_.mean_share == 0) return state_.rbm;
  const Layer& hidden = state_.rbm.hidden;
  return {state_.mean_weights,
          {state_.mean_visible_bias, state_.rbm.visible.groups, state_.mean_precision},
          {state_.mean_hidden_bias, hidden.groups, hidden.precision}};
}

}  // namespace rbm
