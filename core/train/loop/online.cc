#include "core/train/loop/online.h"

#include <cmath>
#include <utility>

#include "core/sample/clustering.h"
#include "core/train/optimizer/optimizer.h"
#include "core/train/recipe.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

// A percentile among fewer rows would say little.
constexpr size_t kFewestRankedRows = 50;

Settings SettingsFor(const TrainingOptions& options, const Rbm& rbm) {
  return ChooseOnlineSettings(options, rbm.visible, rbm.hidden);
}

// The optimizer and the chains begin again, from these parameters.
void Restart(OnlineState& state, Rbm rbm, std::vector<float> visible_means) {
  state.rbm = {std::move(rbm), std::move(visible_means)};
  state.chains = {};
  state.steps = 0;
}

Rbm ResultOf(Trainable<Rbm>& rbm, const Settings& settings) {
  return RbmWith(rbm.block().Result(settings), rbm.layers.visible, rbm.layers.hidden);
}

}  // namespace

OnlineState StartOnline(const Rbm& rbm, std::span<const float> visible_means, Mixture clusters,
                        bool untrained, const TrainingOptions& options) {
  const Layer& visible = rbm.visible;
  // They are stored with every update, so they are held to a megabyte.
  const size_t recent_rows = std::clamp<size_t>(
      (visible.discrete() ? 8'000'000 : 250'000) / visible.size(), kFewestRankedRows, 1000);
  OnlineState state{.options = options,
                    .rbm = {rbm, NeutralMeans(visible)},
                    .recent = visible.MakeStates(recent_rows),
                    .means = MeanCounter(visible.size()),
                    .clusters = std::move(clusters),
                    .mature = !untrained,
                    .untrained = untrained};
  state.means.rows = visible_means.empty() ? 0 : tuning::kRememberedRows;
  for (size_t u = 0; u < visible_means.size(); ++u)
    state.means.sums[u] = double{visible_means[u]} * state.means.rows;
  return state;
}

OnlineTrainer::OnlineTrainer(OnlineState state, const TrainingOptions& options)
    : state_(std::move(state)),
      settings_(SettingsFor(options, state_.rbm.layers)),
      guard_(std::array{state_.rbm.block()}, settings_) {
  const Settings before = SettingsFor(std::exchange(state_.options, options), state_.rbm.layers);
  const auto method = [](const Settings& settings) {
    const ChainSettings& chains = *settings.chains;
    return std::tuple(chains.sampler, chains.count, chains.temperatures, settings.optimizer);
  };
  // Chains and optimizer memory mean nothing to another sampler or optimizer.
  if (method(before) != method(settings_))
    Restart(state_, ResultOf(state_.rbm, before), state_.rbm.state.input_means);
}

void OnlineTrainer::Add(RowsView rows, const Execution& execution) {
  const size_t waiting = state_.pending.rows();
  Matrix queue(waiting + rows.rows(), rows.cols());
  CopyRows(state_.pending.view(), queue.view());
  const RandomKey key = RandomKey(settings_.seed).With(Purpose::kBinarize);
  for (size_t r = 0; r < rows.rows(); ++r) {
    state_.rbm.layers.visible.DrawProbabilities(rows.Slice(r, 1),
                                                key.With(state_.rows_seen + waiting + r),
                                                queue.view().Slice(waiting + r, 1));
  }
  size_t used = 0;
  for (; used + settings_.batch_size <= queue.rows(); used += settings_.batch_size) {
    Step(queue.view().Slice(used, settings_.batch_size), execution);
  }
  state_.pending = Matrix(queue.view().Slice(used, queue.rows() - used));
}

void OnlineTrainer::AddShuffled(RowSet rows, size_t done, RandomKey key,
                                const std::function<void(size_t)>& observer,
                                const Execution& execution) {
  rows.Shuffle(key);
  while (done < rows.size()) {
    States block = rows.MakeStates(std::min(rows.size() - done, RowsPerBlock(rows.cols())));
    rows.Draw(done, key, block.view());
    Add(block.view(), execution);
    observer(done += block.rows());
  }
}

RandomKey OnlineTrainer::ShuffleKey() const {
  return RandomKey(settings_.seed).With(Purpose::kShuffle).With(Summary().train_rows);
}

void OnlineTrainer::Step(RowsView batch, const Execution& execution) {
  const Rbm& rbm = state_.rbm.layers;
  state_.means.Add(batch);
  const std::vector<float> means = state_.means.Means(rbm.visible);
  if (std::exchange(state_.untrained, false))
    Restart(state_, InitialRbm(rbm.visible, means, rbm.hidden, settings_.seed), means);
  state_.rbm.state.input_means = means;

  double factor = static_cast<double>(batch.rows()) / settings_.batch_size;
  if (settings_.optimizer != Optimizer::kSgd) {
    const double falling =
        state_.mature ? 0 : 1 / std::sqrt(1 + state_.rows_seen / tuning::kOnlineRowsAtFullRate);
    factor *= std::max(tuning::kLowestOnlineRate, falling);
  }
  LikelihoodGradient gradient(LayerWithMeans(rbm.visible, means));
  gradient.Compute(settings_, state_.steps, batch, {}, state_.rbm, state_.chains, execution);
  factor = std::min<double>(factor, state_.chains.trajectory.rate_factor);
  ApplyGradients(settings_, state_.steps++, factor, std::array{state_.rbm.block()}, execution);
  for (size_t r = 0; r < batch.rows(); ++r) {
    CopyRows(gradient.last_batch().Slice(r, 1),
             state_.recent.view().Slice(state_.rows_seen++ % state_.recent.rows(), 1));
  }
  UpdateClusters(execution);
}

// Whenever the stream has doubled, and at the latest when all the recent rows are new.
void OnlineTrainer::UpdateClusters(const Execution& execution) {
  const size_t room = state_.recent.rows();
  const size_t earlier = (state_.mature ? tuning::kRememberedRows : 0) + state_.clustered_rows;
  const size_t fresh = std::min(room, state_.rows_seen - state_.clustered_rows);
  if (fresh < std::clamp(earlier, kFewestRankedRows, room)) return;
  const Layer& visible = state_.rbm.layers.visible;
  States rows = visible.MakeStates(fresh);
  for (size_t r = 0; r < fresh; ++r) {
    CopyRows(state_.recent.view().Slice((state_.rows_seen - fresh + r) % room, 1),
             rows.view().Slice(r, 1));
  }
  state_.clusters =
      FitMixture(visible, rows.view(), RandomKey(settings_.seed).With(state_.rows_seen), execution,
                 state_.clusters, std::min(earlier, tuning::kRememberedRows));
  state_.clustered_rows = state_.rows_seen;
}

OnlineTrainer::Result OnlineTrainer::Current(const Execution& execution) {
  if (state_.pending.rows() != 0) {
    OnlineTrainer provisional = *this;
    provisional.Step(state_.pending.view(), execution);
    provisional.state_.pending = Matrix();
    return provisional.Current(execution);
  }
  guard_.Check(std::array{state_.rbm.block()}, state_.steps);
  const size_t ranked =
      state_.rows_seen < kFewestRankedRows ? 0 : std::min(state_.rows_seen, state_.recent.rows());
  return {ResultOf(state_.rbm, settings_), state_.rbm.state.input_means, state_.clusters,
          States(std::as_const(state_.recent).view().Slice(0, ranked))};
}

TrainingSummary OnlineTrainer::Summary() const {
  TrainingSummary summary;
  summary.options = AsOptions(settings_, state_.rbm.layers.hidden);
  summary.train_rows = state_.rows_seen + state_.pending.rows();
  summary.updates = state_.steps;
  summary.swap_rates = state_.chains.SwapRates();
  return summary;
}

}  // namespace rbm
