#include "core/train/online.h"

#include <cmath>
#include <utility>

#include "core/kernels/activation.h"
#include "core/train/recipe.h"
#include "core/train/row_set.h"

namespace rbm {
namespace {

// The rate falls with the square root of the rows seen, but never so far that learning ends.
constexpr double kRowsAtFullRate = 50'000;
constexpr double kLowestRateFactor = 0.25;

Settings SettingsFor(TrainingOptions options, const Rbm& rbm) {
  CheckOptions(options);
  if (options.epochs || options.effort || options.valid_fraction || options.auto_hidden) {
    Reject(
        "an online update is one pass without validation, so it takes no epochs, effort, "
        "valid_fraction or auto_hidden");
  }
  CheckSameHiddenUnits(options, rbm.hidden.size());
  options.hidden_units = rbm.hidden.size();
  return ChooseOnlineSettings(options, rbm.visible.size());
}

// Chains and optimizer memory mean nothing to another sampler or optimizer.
LearnerState AdaptedTo(const Settings& settings, OnlineState& state) {
  const Settings before = SettingsFor(state.options, state.learner.rbm);
  if (before.sampler == settings.sampler && before.chains == settings.chains &&
      before.temperatures == settings.temperatures && before.optimizer == settings.optimizer) {
    return std::move(state.learner);
  }
  std::vector<float> rates = state.learner.visible_rates;
  return {Learner(before, std::move(state.learner)).Result(), std::move(rates)};
}

}  // namespace

OnlineState StartOnline(const Model& model, bool untrained, const TrainingOptions& options) {
  const size_t columns = model.rbm.visible.size();
  OnlineState state{.options = options,
                    .learner = {model.rbm, std::vector<float>(columns, 0.5F)},
                    .pending = BitMatrix(0, columns),
                    .mature = !untrained,
                    .column_sums = std::vector<double>(columns),
                    .summed_rows = model.base_rates.empty() ? 0 : size_t{10'000},
                    .untrained = untrained};
  for (size_t c = 0; c < model.base_rates.size(); ++c) {
    state.column_sums[c] = double{model.base_rates[c]} * state.summed_rows;
  }
  return state;
}

OnlineTrainer::OnlineTrainer(OnlineState state, const TrainingOptions& options)
    : state_(std::move(state)),
      settings_(SettingsFor(options, state_.learner.rbm)),
      guard_(state_.learner.rbm, settings_),
      learner_(settings_, AdaptedTo(settings_, state_)) {
  state_.options = options;
}

void OnlineTrainer::Add(RowsView rows, const Execution& execution) {
  const size_t waiting = state_.pending.rows();
  BitMatrix queue(waiting + rows.rows(), rows.cols());
  CopyBits(state_.pending.view(), queue.view());
  const BitsView arrivals = queue.view().Slice(waiting, rows.rows());
  if (rows.packed()) {
    CopyBits(rows.bits(), arrivals);
  } else {
    const RandomKey key = RandomKey(settings_.seed).With(Purpose::kBinarize);
    for (size_t r = 0; r < rows.rows(); ++r) {
      DrawBits(rows.floats().row(r), key.With(state_.rows_seen + waiting + r), arrivals.row(r));
    }
  }
  size_t used = 0;
  for (; used + settings_.batch_size <= queue.rows(); used += settings_.batch_size) {
    Step(queue.view().Slice(used, settings_.batch_size), execution);
  }
  state_.pending = BitMatrix(queue.view().Slice(used, queue.rows() - used));
}

void OnlineTrainer::Step(ConstBitsView batch, const Execution& execution) {
  for (size_t r = 0; r < batch.rows; ++r) {
    ForEachOne(batch.row(r), [&](size_t column) { state_.column_sums[column] += 1; });
  }
  state_.summed_rows += batch.rows;
  const std::vector<float> rates = SmoothedRates(state_.column_sums, state_.summed_rows);
  if (std::exchange(state_.untrained, false)) {
    const size_t hidden_units = learner_.state().rbm.hidden.size();
    learner_ = Learner(settings_, {InitialRbm(rates, hidden_units, settings_.seed), rates});
  }
  learner_.set_visible_rates(rates);

  double factor = static_cast<double>(batch.rows) / settings_.batch_size;
  if (settings_.optimizer != Optimizer::kSgd) {
    const double falling =
        state_.mature ? 0 : 1 / std::sqrt(1 + state_.rows_seen / kRowsAtFullRate);
    factor *= std::max(kLowestRateFactor, falling);
  }
  learner_.Step(batch, factor, execution);
  state_.rows_seen += batch.rows;
}

Model OnlineTrainer::Current(const Execution& execution) const {
  if (state_.pending.rows() != 0) {
    OnlineTrainer provisional = *this;
    provisional.Step(state_.pending.view(), execution);
    provisional.state_.pending = BitMatrix();
    return provisional.Current(execution);
  }
  guard_.CheckParameters(learner_.state().rbm, learner_.state().steps);
  return {.rbm = learner_.Result(), .base_rates = learner_.state().visible_rates};
}

TrainingSummary OnlineTrainer::Summary() const {
  TrainingSummary summary;
  summary.options = AsOptions(settings_, learner_.state().rbm.hidden.size());
  summary.train_rows = state_.rows_seen + state_.pending.rows();
  summary.updates = learner_.state().steps;
  summary.swap_rates = learner_.state().negative_phase.ladders.SwapRates();
  return summary;
}

OnlineState OnlineTrainer::TakeState() && {
  state_.learner = std::move(learner_).TakeState();
  return std::move(state_);
}

}  // namespace rbm
