#include "core/train/loop/run.h"

#include <chrono>
#include <cmath>
#include <utility>

#include "core/train/loop/divergence.h"
#include "core/train/loop/monitor.h"
#include "core/train/optimizer/optimizer.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

// Supplies shuffled minibatches, pass after pass. Near-equal sizes leave no tiny last batch, whose
// noisy gradient would weigh as much as a full one.
class Batches {
 public:
  Batches(const TrainingData& data, const Settings& settings)
      : unshuffled_(data.train),
        key_(data.processes.ShareOf(settings).seed),
        per_epoch_(BatchesInEpoch(settings, data.train_rows)) {
    if (data.processes.Any(data.train.size() < per_epoch_)) {
      Reject("batches of {} rows are too small to share among {} processes", settings.batch_size,
             data.processes.size());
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
    return {rows_, first, rows_.size() * (index + 1) / per_epoch_ - first, key_.With(epoch),
            update};
  }

 private:
  const RowSet& unshuffled_;
  RowSet rows_;
  size_t epoch_ = SIZE_MAX;
  RandomKey key_;
  size_t per_epoch_;
};

// Early stopping: follows the validation likelihood, or else the training one, along the curve.
class EarlyStopping {
 public:
  // Training mostly helps, so a later point wins unless it is clearly worse.
  bool Accepts(const CurvePoint& point) {
    const double score = point.score();
    const bool accepted = !best_ || score >= *best_ - std::min(point.uncertainty, uncertainty_);
    if (!best_ || score > *best_) {
      best_ = score;
      uncertainty_ = point.uncertainty;
    }
    rejected_in_a_row_ = accepted ? 0 : rejected_in_a_row_ + 1;
    return accepted;
  }

  // While even the training likelihood is down, the run is noisy, and recovers as its rate falls.
  bool HasSeenEnough(const CurvePoint& chosen, const CurvePoint& last) const {
    if (last.train_log_likelihood < chosen.train_log_likelihood) return false;
    return rejected_in_a_row_ >=
           (Overfits(chosen, last) ? tuning::kPatienceWhenOverfitting : tuning::kPatience);
  }

 private:
  std::optional<double> best_;
  double uncertainty_ = 0;
  size_t rejected_in_a_row_ = 0;
};

// These come from the whole curve. The others are about the units of the chosen point.
bool IsOfTheCurve(const Diagnosis& diagnosis) {
  return diagnosis.kind == Diagnosis::Kind::kOverfitting ||
         diagnosis.kind == Diagnosis::Kind::kPoorMixing;
}

// Every process then takes the same decisions.
void Average(const Communicator& processes, CurvePoint& point) {
  std::vector<double*> scores{&point.train_log_likelihood, &point.uncertainty, &point.mode_error};
  for (std::optional<double>* score : {&point.valid_log_likelihood, &point.valid_error}) {
    if (*score) scores.push_back(&**score);
  }
  for (double* score : scores) {
    processes.Sum(std::span(score, 1));
    *score /= processes.size();
  }
}

void AverageGradients(const Communicator& processes, std::span<const ParameterBlock> blocks,
                      std::vector<float>& buffer) {
  std::vector<std::span<float>> parts;
  for (const ParameterBlock& block : blocks) {
    Gradient& gradient = block.gradient;
    for (size_t r = 0; r < gradient.weights.rows(); ++r) parts.push_back(gradient.weights.row(r));
    parts.insert(parts.end(), {gradient.visible, gradient.precision, gradient.hidden,
                               gradient.hidden_data_mean, gradient.visible_data_mean});
  }
  processes.Average(parts, buffer);
}

}  // namespace

void RunRecipe(const Recipe& recipe, const TrainingData& data, Objective& objective, RunState& run,
               const std::function<void()>& observer, const Execution& execution) {
  constexpr size_t kUpdatesBetweenChecks = 256;
  TrainingSummary& summary = run.summary;
  const std::vector<ParameterBlock> blocks = objective.Blocks();
  const DivergenceGuard guard(blocks, recipe.settings);
  Batches batches(data, recipe.settings);
  const std::vector<size_t> scored_updates = data.processes.OfFirst(objective.ScoredUpdates());
  EarlyStopping stopping;
  for (const CurvePoint& earlier : summary.curve) stopping.Accepts(earlier);
  std::vector<float> message;

  while (!run.ended) {
    while (summary.updates < scored_updates.at(summary.curve.size())) {
      execution.ThrowIfCancelled();
      objective.ComputeGradients(batches.At(summary.updates), execution);
      if (data.processes.size() > 1) AverageGradients(data.processes, blocks, message);
      const double done = static_cast<double>(summary.updates) / recipe.updates;
      ApplyGradients(recipe.settings, summary.updates,
                     std::min<double>(std::lerp(1.0, recipe.last_rate_factor, done),
                                      objective.chains.trajectory.rate_factor),
                     blocks, execution);
      if (++summary.updates % kUpdatesBetweenChecks == 0) guard.Check(blocks, summary.updates);
      observer();
    }

    const auto began = std::chrono::steady_clock::now();
    guard.Check(blocks, summary.updates);
    std::vector<Parameters> result(blocks.size());
    for (size_t b = 0; b < blocks.size(); ++b) result[b] = blocks[b].Result(recipe.settings);
    CurvePoint point = objective.Score(result, summary.updates, run.schedule, execution);
    Average(data.processes, point);
    point.epochs = batches.EpochsAfter(summary.updates);
    summary.curve.push_back(point);
    std::erase_if(summary.diagnoses, IsOfTheCurve);
    if (stopping.Accepts(point) || recipe.keeps_last ||
        (!recipe.stops_early && data.valid_rows == 0)) {
      summary.diagnoses = objective.Diagnose(result, execution);
      run.result = std::move(result);
      summary.chosen = point;
    }
    summary.swap_rates = objective.chains.SwapRates();
    const std::vector<Diagnosis> of_the_curve = DiagnoseRun(summary);
    summary.diagnoses.insert(summary.diagnoses.begin(), of_the_curve.begin(), of_the_curve.end());
    run.monitoring_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    run.ended = summary.curve.size() == scored_updates.size() ||
                (recipe.stops_early && stopping.HasSeenEnough(summary.chosen.value(), point));
  }
}

}  // namespace rbm
