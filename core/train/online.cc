#include "core/train/online.h"

#include <cmath>
#include <utility>

#include "core/evaluate/anomaly.h"
#include "core/train/recipe.h"

namespace rbm {
namespace {

// The rate falls with the square root of the rows seen, but never so far that learning ends.
constexpr double kRowsAtFullRate = 50'000;
constexpr double kLowestRateFactor = 0.25;
// A percentile among fewer rows would say little.
constexpr size_t kFewestRankedRows = 50;

Settings SettingsFor(const TrainingOptions& options, const Rbm& rbm) {
  CheckOptions(options);
  if (options.epochs || options.effort || options.valid_fraction || options.auto_hidden) {
    Reject(
        "an online update is one pass without validation, so it takes no epochs, effort, "
        "valid_fraction or auto_hidden");
  }
  CheckSameHidden(options, rbm.hidden);
  return ChooseOnlineSettings(options, rbm.visible, rbm.hidden);
}

// Chains and optimizer memory mean nothing to another sampler or optimizer.
LearnerState AdaptedTo(const Settings& settings, OnlineState& state) {
  const Settings before = SettingsFor(state.options, state.learner.rbm);
  if (before.sampler == settings.sampler && before.chains == settings.chains &&
      before.temperatures == settings.temperatures && before.optimizer == settings.optimizer) {
    return std::move(state.learner);
  }
  std::vector<float> means = state.learner.visible_means;
  return {Learner(before, std::move(state.learner)).Result(), std::move(means)};
}

}  // namespace

OnlineState StartOnline(const Model& model, bool untrained, const TrainingOptions& options) {
  const Layer& visible = model.rbm.visible;
  const size_t recent_rows = std::clamp<size_t>(
      (visible.discrete() ? 8'000'000 : 250'000) / visible.size(), kFewestRankedRows, 1000);
  OnlineState state{.options = options,
                    .learner = {model.rbm, NeutralMeans(visible)},
                    .recent = visible.MakeStates(recent_rows),
                    .means = MeanCounter(visible.size()),
                    .mature = !untrained,
                    .untrained = untrained};
  state.means.rows = model.base_means.empty() ? 0 : 10'000;
  for (size_t u = 0; u < model.base_means.size(); ++u)
    state.means.sums[u] = double{model.base_means[u]} * state.means.rows;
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
  Matrix queue(waiting + rows.rows(), rows.cols());
  CopyRows(state_.pending.view(), queue.view());
  const RandomKey key = RandomKey(settings_.seed).With(Purpose::kBinarize);
  for (size_t r = 0; r < rows.rows(); ++r) {
    learner_.state().rbm.visible.DrawProbabilities(rows.Slice(r, 1),
                                                   key.With(state_.rows_seen + waiting + r),
                                                   queue.view().Slice(waiting + r, 1));
  }
  size_t used = 0;
  for (; used + settings_.batch_size <= queue.rows(); used += settings_.batch_size) {
    Step(queue.view().Slice(used, settings_.batch_size), execution);
  }
  state_.pending = Matrix(queue.view().Slice(used, queue.rows() - used));
}

void OnlineTrainer::Step(RowsView batch, const Execution& execution) {
  const Rbm& rbm = learner_.state().rbm;
  state_.means.Add(batch);
  const std::vector<float> means = state_.means.Means(rbm.visible);
  if (std::exchange(state_.untrained, false)) {
    learner_ =
        Learner(settings_, {InitialRbm(rbm.visible, means, rbm.hidden, settings_.seed), means});
  }
  learner_.set_visible_means(means);

  double factor = static_cast<double>(batch.rows()) / settings_.batch_size;
  if (settings_.optimizer != Optimizer::kSgd) {
    const double falling =
        state_.mature ? 0 : 1 / std::sqrt(1 + state_.rows_seen / kRowsAtFullRate);
    factor *= std::max(kLowestRateFactor, falling);
  }
  learner_.Step(batch, factor, execution);
  for (size_t r = 0; r < batch.rows(); ++r) {
    CopyRows(learner_.last_batch().Slice(r, 1),
             state_.recent.view().Slice(state_.rows_seen++ % state_.recent.rows(), 1));
  }
}

Model OnlineTrainer::Current(const Execution& execution) const {
  if (state_.pending.rows() != 0) {
    OnlineTrainer provisional = *this;
    provisional.Step(state_.pending.view(), execution);
    provisional.state_.pending = Matrix();
    return provisional.Current(execution);
  }
  guard_.CheckParameters(learner_.state().rbm, learner_.state().steps);
  Model model{.rbm = learner_.Result(), .base_means = learner_.state().visible_means};
  if (state_.rows_seen >= kFewestRankedRows) {
    model.energy_quantiles = EnergyQuantiles(
        model, state_.recent.view().Slice(0, std::min(state_.rows_seen, state_.recent.rows())),
        execution);
  }
  return model;
}

TrainingSummary OnlineTrainer::Summary() const {
  TrainingSummary summary;
  summary.options = AsOptions(settings_, learner_.state().rbm.hidden);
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
