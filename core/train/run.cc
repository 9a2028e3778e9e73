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
  Batches(const TrainingData& data, const Settings& settings)
      : unshuffled_(data.train),
        key_(data.team.ShareOf(settings).seed),
        per_epoch_(BatchesInEpoch(settings, data.train_rows)) {
    if (data.team.Total(data.train.size() < per_epoch_ ? 1 : 0) != 0) {
      Reject("batches of {} rows are too small to share among {} processes", settings.batch_size,
             data.team.size());
    }
  }

  double EpochsAfter(size_t updates) const { return static_cast<double>(updates) / per_epoch_; }

  Batch At(size_t update) {
    const size_t epoch = update / per_epoch_;
    const size_t index = update % per_epoch_;
    if (std::exchange(epoch_, epoch) != epoch) {
      rows_ = unshuffled_;
      rows_.Shuffle(key_.With(Purpose::kShuffle).With(epoch));
    }
    const size_t first = rows_.size() * index / per_epoch_;
    return {rows_, first, rows_.size() * (index + 1) / per_epoch_ - first, key_.With(epoch)};
  }

 private:
  const RowSet& unshuffled_;
  RowSet rows_;
  size_t epoch_ = SIZE_MAX;
  RandomKey key_;
  size_t per_epoch_;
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

// Every member then takes the same decisions.
void Average(const Team& team, Checkpoint& checkpoint) {
  std::vector<double*> scores{&checkpoint.train_log_likelihood, &checkpoint.uncertainty,
                              &checkpoint.mode_error};
  for (std::optional<double>* score : {&checkpoint.valid_log_likelihood, &checkpoint.valid_error}) {
    if (*score) scores.push_back(&**score);
  }
  for (double* score : scores) {
    team.Sum(std::span(score, 1));
    *score /= team.size();
  }
}

}  // namespace

void RunRecipe(const Recipe& recipe, const TrainingData& data, Trainee& trainee, RunState& run,
               const std::function<void()>& observer, const Execution& execution) {
  TrainingSummary& summary = run.summary;
  std::vector<Learner>& learners = trainee.learners;
  std::vector<DivergenceGuard> guards;
  guards.reserve(learners.size());
  for (const Learner& learner : learners) guards.emplace_back(learner.state().rbm, recipe.settings);
  const auto check = [&] {
    for (size_t l = 0; l < learners.size(); ++l)
      guards[l].CheckParameters(learners[l].state().rbm, summary.updates);
  };
  Batches batches(data, recipe.settings);
  const std::vector<size_t> checkpoints = data.team.Agreed(trainee.Checkpoints());
  Judge judge;
  for (const Checkpoint& earlier : summary.curve) judge.Accepts(earlier);
  std::vector<float> message;

  while (!run.ended) {
    while (summary.updates < checkpoints.at(summary.curve.size())) {
      execution.ThrowIfCancelled();
      trainee.Gather(batches.At(summary.updates), execution);
      data.team.Reduce(learners, message);
      const double done = static_cast<double>(summary.updates) / recipe.updates;
      for (Learner& learner : learners)
        learner.Apply(std::lerp(1.0, recipe.last_rate_factor, done), execution);
      if (++summary.updates % 256 == 0) check();
      observer();
    }

    const auto began = std::chrono::steady_clock::now();
    check();
    std::vector<Rbm> result(learners.size());
    std::ranges::transform(learners, result.begin(), &Learner::Result);
    Checkpoint checkpoint = trainee.Score(result, summary.updates, run.schedule, execution);
    Average(data.team, checkpoint);
    checkpoint.epochs = batches.EpochsAfter(summary.updates);
    summary.curve.push_back(checkpoint);
    std::erase_if(summary.diagnoses, IsOfTheRun);
    if (judge.Accepts(checkpoint) || (!recipe.stops_early && data.valid_rows == 0)) {
      summary.diagnoses = trainee.Diagnose(result, execution);
      run.result = std::move(result);
      summary.chosen = checkpoint;
    }
    summary.swap_rates = learners[0].state().negative_phase.ladders.SwapRates();
    const std::vector<Diagnosis> of_the_run = DiagnoseRun(summary);
    summary.diagnoses.insert(summary.diagnoses.begin(), of_the_run.begin(), of_the_run.end());
    run.monitoring_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    run.ended = summary.curve.size() == checkpoints.size() ||
                (recipe.stops_early && judge.HasSeenEnough(summary.chosen.value(), checkpoint));
  }
}

}  // namespace rbm
