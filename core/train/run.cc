#include "core/train/run.h"

#include <chrono>
#include <cmath>
#include <utility>

#include "core/train/divergence.h"

#include "core/train/monitor.h"

namespace rbm {
namespace {

// Supplies shuffled minibatches, pass after pass. Near-equal sizes leave no tiny last batch, whose
// noisy gradient would weigh as much as a full one.
class Batches {
 public:
  Batches(const RowSet& rows, const Settings& settings)
      : unshuffled_(rows),
        key_(settings.seed),
        per_epoch_(BatchesInEpoch(settings, rows.size())),
        batch_(rows.MakeStates(CeilDiv(rows.size(), per_epoch_))) {}

  double EpochsAfter(size_t updates) const { return static_cast<double>(updates) / per_epoch_; }

  RowsView Draw(size_t update) {
    const size_t epoch = update / per_epoch_;
    const size_t index = update % per_epoch_;
    if (std::exchange(epoch_, epoch) != epoch) {
      rows_ = unshuffled_;
      rows_.Shuffle(key_.With(Purpose::kShuffle).With(epoch));
    }
    const size_t first = rows_.size() * index / per_epoch_;
    const StatesView batch =
        batch_.view().Slice(0, rows_.size() * (index + 1) / per_epoch_ - first);
    rows_.Draw(first, key_.With(epoch), batch);
    return batch;
  }

 private:
  const RowSet& unshuffled_;
  RowSet rows_;
  size_t epoch_ = SIZE_MAX;
  RandomKey key_;
  size_t per_epoch_;
  States batch_;
};

// Follows the validation likelihood, or else the training one, from checkpoint to checkpoint.
class Judge {
 public:
  // Training mostly helps, so a later checkpoint wins unless it is clearly worse.
  bool Accepts(const Checkpoint& checkpoint) {
    const double score = checkpoint.valid_log_likelihood.value_or(checkpoint.train_log_likelihood);
    const bool accepted =
        !best_ || score >= *best_ - std::min(checkpoint.uncertainty, uncertainty_);
    if (!best_ || score > *best_) {
      best_ = score;
      uncertainty_ = checkpoint.uncertainty;
    }
    rejected_in_a_row_ = accepted ? 0 : rejected_in_a_row_ + 1;
    return accepted;
  }

  // A dip from poor mixing often passes. One from overfitting does not.
  bool HasSeenEnough(const Checkpoint& chosen, const Checkpoint& last) const {
    return rejected_in_a_row_ >= (Overfits(chosen, last) ? 2 : 4);
  }

 private:
  std::optional<double> best_;
  double uncertainty_ = 0;
  size_t rejected_in_a_row_ = 0;
};

// The others are of the chosen checkpoint's units.
bool IsOfTheRun(const Diagnosis& diagnosis) {
  return diagnosis.kind == Diagnosis::Kind::kOverfitting ||
         diagnosis.kind == Diagnosis::Kind::kPoorMixing;
}

}  // namespace

void RunRecipe(const Recipe& recipe, const TrainingData& data, RunState& run,
               LearnerState learner_state, const RunObserver& observer,
               const Execution& execution) {
  TrainingSummary& summary = run.summary;
  summary.options = AsOptions(recipe.settings, recipe.hidden);
  summary.train_rows = data.train.size();
  summary.valid_rows = data.valid.size();
  summary.binarized = data.train.has_probabilities() || data.valid.has_probabilities();
  if (run.ended) return;

  const DivergenceGuard guard(learner_state.rbm, recipe.settings);
  Learner learner(recipe.settings, std::move(learner_state));
  Batches batches(data.train, recipe.settings);
  Monitor monitor(recipe, data.train, data.valid, data.base_means);
  Judge judge;
  for (const Checkpoint& earlier : summary.curve) judge.Accepts(earlier);

  while (!run.ended) {
    while (summary.updates < monitor.checkpoints().at(summary.curve.size())) {
      const double done = static_cast<double>(summary.updates) / recipe.updates;
      learner.Step(batches.Draw(summary.updates), std::lerp(1.0, recipe.last_rate_factor, done),
                   execution);
      if (++summary.updates % 256 == 0) guard.CheckParameters(learner.state().rbm, summary.updates);
      observer(learner.state());
    }

    const auto began = std::chrono::steady_clock::now();
    guard.CheckParameters(learner.state().rbm, summary.updates);
    Rbm rbm = learner.Result();
    Checkpoint checkpoint = monitor.Score(rbm, summary.updates, run.schedule, execution);
    checkpoint.epochs = batches.EpochsAfter(summary.updates);
    summary.curve.push_back(checkpoint);
    std::erase_if(summary.diagnoses, IsOfTheRun);
    if (judge.Accepts(checkpoint) || (!recipe.stops_early && data.valid.size() == 0)) {
      summary.diagnoses = DiagnoseUnits(rbm, monitor.train_sample(), execution);
      run.rbm = std::move(rbm);
      summary.chosen = checkpoint;
    }
    summary.swap_rates = learner.state().negative_phase.ladders.SwapRates();
    const std::vector<Diagnosis> of_the_run = DiagnoseRun(summary);
    summary.diagnoses.insert(summary.diagnoses.begin(), of_the_run.begin(), of_the_run.end());
    run.monitoring_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    run.ended = summary.curve.size() == monitor.checkpoints().size() ||
                (recipe.stops_early && judge.HasSeenEnough(summary.chosen.value(), checkpoint));
  }
  guard.CheckLikelihood(run.rbm, summary.chosen.value().train_log_likelihood);
}

}  // namespace rbm
