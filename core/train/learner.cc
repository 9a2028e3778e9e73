#include "core/train/learner.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/kernels/weight_update.h"

namespace rbm {
namespace {

// Gradients below this take steps in proportion, so rare columns do not amplify their noise.
constexpr float kEpsilon = 1e-3F;
constexpr float kSparsityCost = 1;

// The weight of the newest term in a sliding mean, which starts as the plain mean of all terms.
float NewestShare(size_t steps, float at_least) { return std::max(at_least, 1.0F / (steps + 1)); }

}  // namespace

Rbm InitialRbm(std::span<const float> visible_rates, size_t hidden_units, uint64_t seed) {
  CheckShape(visible_rates.size(), hidden_units);
  constexpr double kSpread = 0.01;
  const RandomKey key = RandomKey(seed).With(Purpose::kInitialWeights);
  Matrix weights(visible_rates.size(), hidden_units);
  Layer visible = LayerWithRates(visible_rates);
  Layer hidden{std::vector<float>(hidden_units)};
  for (size_t i = 0; i < weights.rows(); ++i) {
    for (size_t j = 0; j < hidden_units; ++j) {
      weights(i, j) = static_cast<float>(kSpread * key.With(i).With(j).Normal());
      // The biases cancel the weights' mean effect, so the layers start at their intended rates.
      visible.bias[i] -= weights(i, j) / 2;
      hidden.bias[j] -= weights(i, j) * visible_rates[i];
    }
  }
  return {std::move(weights), std::move(visible), std::move(hidden)};
}

Rbm UntrainedRbm(size_t visible_units, size_t hidden_units, uint64_t seed) {
  CheckShape(visible_units, hidden_units);
  return InitialRbm(std::vector<float>(visible_units, 0.5F), hidden_units, seed);
}

LearnerState::LearnerState(Rbm start, std::vector<float> rates)
    : rbm(std::move(start)),
      visible_rates(std::move(rates)),
      hidden_rates(rbm.hidden.size()),
      weight_memory(rbm.visible.size(), rbm.hidden.size()),
      visible_memory(rbm.visible.size()),
      hidden_memory(rbm.hidden.size()),
      mean_weights(rbm.weights),
      mean_visible_bias(rbm.visible.bias),
      mean_hidden_bias(rbm.hidden.bias) {}

Learner::Learner(const Settings& settings, LearnerState state)
    : settings_(settings),
      state_(std::move(state)),
      base_(LayerWithRates(state_.visible_rates)),
      gradient_(state_.rbm.visible.size(), state_.rbm.hidden.size()) {}

void Learner::set_visible_rates(std::vector<float> rates) {
  base_ = LayerWithRates(rates);
  state_.visible_rates = std::move(rates);
}

void Learner::Step(ConstBitsView batch, double rate_factor, const Execution& execution) {
  GatherStatistics(batch, execution);
  Update(static_cast<float>(rate_factor * settings_.learning_rate), execution);
  ++state_.steps;
  if (settings_.mean_share > 0) Average();
}

void Learner::GatherStatistics(ConstBitsView batch, const Execution& execution) {
  const Rbm& rbm = state_.rbm;
  const size_t samples = NegativePhase::Samples(settings_, batch.rows);
  if (visible_.rows() != batch.rows + samples) {
    visible_ = BitMatrix(batch.rows + samples, rbm.visible.size());
    hidden_ = Matrix(batch.rows + samples, rbm.hidden.size());
  }
  state_.negative_phase.Advance(settings_, TemperedRbm(rbm, base_), batch, state_.steps,
                                visible_.view().Slice(batch.rows, samples),
                                hidden_.view().Slice(batch.rows, samples), execution);
  CopyBits(batch, visible_.view());
  Infer(rbm, Side::kHidden, batch, {.probabilities = hidden_.view()}, execution);
  ComputeGradient(visible_.view(), batch.rows, hidden_, gradient_, execution);
}

void Learner::Update(float rate, const Execution& execution) {
  Rbm& rbm = state_.rbm;
  AsArray(state_.hidden_rates) +=
      NewestShare(state_.steps, 0.01F) *
      (AsArray(gradient_.hidden_data_mean) - AsArray(state_.hidden_rates));

  const bool centred = settings_.optimizer == Optimizer::kRmsProp;
  const StepRule rule = centred
                            ? StepRule{rate, true, 1 - NewestShare(state_.steps, 0.01F), kEpsilon}
                            : StepRule{rate, false, settings_.momentum, 0};
  const std::vector<float> zeros(centred ? 0 : std::max(rbm.visible.size(), rbm.hidden.size()));
  const WeightUpdate update{
      .rule = rule,
      .weight_decay = settings_.weight_decay,
      .l1 = settings_.l1,
      .row_offset = centred ? state_.visible_rates : std::span(zeros).first(rbm.visible.size()),
      .column_offset = centred ? state_.hidden_rates : std::span(zeros).first(rbm.hidden.size()),
      .row_gradient = gradient_.visible,
      .column_gradient = gradient_.hidden,
  };
  UpdateWeights(update, gradient_.weights, state_.weight_memory, rbm.weights, rbm.transposed,
                rbm.visible.bias, rbm.hidden.bias, execution);

  if (settings_.sparsity_target > 0) {
    AsArray(gradient_.hidden) +=
        kSparsityCost * (settings_.sparsity_target - AsArray(gradient_.hidden_data_mean));
  }
  UpdateValues(rule, gradient_.visible, state_.visible_memory, rbm.visible.bias);
  UpdateValues(rule, gradient_.hidden, state_.hidden_memory, rbm.hidden.bias);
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
}

Rbm Learner::Result() const {
  if (settings_.mean_share == 0) return state_.rbm;
  return {state_.mean_weights, {state_.mean_visible_bias}, {state_.mean_hidden_bias}};
}

}  // namespace rbm
