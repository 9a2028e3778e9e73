#include "core/train/loop/stages.h"

#include <fmt/ranges.h>

#include <cmath>

#include "core/train/loop/collapse.h"

namespace rbm {
namespace {

std::string PlanOf(const Recipe& recipe, const TrainingData& data, Objective& objective) {
  std::string plan = fmt::format("{}rows {} {} processes {} scored {}", Describe(recipe),
                                 data.train_rows, data.valid_rows, data.processes.size(),
                                 data.processes.OfFirst(objective.ScoredUpdates()));
  for (const ParameterBlock& block : objective.Blocks()) {
    plan += fmt::format(" block {}x{} {}", block.weights.rows(), block.weights.cols(),
                        block.state.mean.input_precision.size());
  }
  return plan;
}

void Restore(Checkpoint& checkpoint, Objective& objective) {
  for (size_t b = 0; const ParameterBlock& block : objective.Blocks()) {
    block.Assign(std::move(checkpoint.parameters.at(b)));
    block.state = std::move(checkpoint.optimizer.at(b++));
  }
  objective.chains = std::move(checkpoint.chains);
}

}  // namespace

void Stages::Begin(std::string name, bool of_rows) {
  name_ = std::move(name);
  of_rows_ = of_rows;
  fraction_ = 0;
}

RunState& Stages::Run(const Recipe& recipe, const TrainingData& data, double until,
                      const MakeObjective& make) {
  Recipe share = recipe;
  share.settings = data.processes.ShareOf(recipe.settings);
  const std::unique_ptr<Objective> objective = make(share);
  const std::string plan = PlanOf(recipe, data, *objective);
  std::deque<RunState>& runs = checkpoint_.runs;
  const bool resumes = runs_begun_ < runs.size();
  if (!resumes) runs.emplace_back().plan = plan;
  RunState& run = runs[runs_begun_++];
  if (run.plan != plan) throw StaleCheckpoint();
  if (resumes && !run.ended) Restore(checkpoint_, *objective);

  TrainingSummary& summary = run.summary;
  summary.stage = name_;
  summary.of_rows = of_rows_;
  summary.options = AsOptions(recipe.settings, recipe.hidden);
  summary.train_rows = data.train_rows;
  summary.valid_rows = data.valid_rows;
  summary.binarized =
      recipe.settings.chains && (data.train.has_probabilities() || data.valid.has_probabilities());
  const auto fraction = [&] {
    return std::lerp(fraction_, until, static_cast<double>(summary.updates) / recipe.updates);
  };
  const auto observe = [&] {
    observer_({(ended_.size() + fraction()) / count_, summary,
               monitoring_seconds_ + run.monitoring_seconds, &runs, objective.get()});
  };
  RunRecipe(recipe, data, *objective, run, observe, execution_);
  fraction_ = fraction();
  monitoring_seconds_ += run.monitoring_seconds;
  return run;
}

TrainingSummary Stages::Judged(const RunState& run, const Recipe& recipe, const TrainingData& data,
                               const MakeObjective& make) const {
  TrainingSummary summary = run.summary;
  const CurvePoint& chosen = summary.chosen.value();
  if (!chosen.valid_log_likelihood) return summary;
  const ValidationScore result{*chosen.valid_log_likelihood, chosen.uncertainty};
  // The same rows as the curve's, as far as they go.
  const RandomKey key = RandomKey(data.processes.ShareOf(recipe.settings).seed)
                            .With(Purpose::kMonitor)
                            .With(Purpose::kHoldOut);
  const bool of_labels = !of_rows_ && !recipe.settings.chains;
  const double independent =
      of_labels ? -std::log(run.result.back().output_bias.size()) : IndependentScore(data, key);
  RequireNoCollapse(result, independent, [&] {
    Recipe share = recipe;
    share.settings = data.processes.ShareOf(recipe.settings);
    const std::unique_ptr<Objective> objective = make(share);
    std::vector<Parameters> start;
    for (const ParameterBlock& block : objective->Blocks()) start.push_back(block.Current());
    Schedule schedule;
    double score =
        objective->Score(start, objective->ScoredUpdates().back(), schedule, execution_).score();
    data.processes.Sum(std::span(&score, 1));
    return score / data.processes.size();
  });
  if (const auto diagnosis = DiagnoseLearning(result, independent); diagnosis && of_rows_)
    summary.diagnoses.push_back(*diagnosis);
  return summary;
}

const std::vector<Parameters>& Stages::RunStage(std::string name, bool of_rows,
                                                const Recipe& recipe, const TrainingData& data,
                                                const MakeObjective& make) {
  Begin(std::move(name), of_rows);
  const RunState& run = Run(recipe, data, 1, make);
  End(Judged(run, recipe, data, make));
  return run.result;
}

TrainingSummary Stages::Summary() const {
  TrainingSummary summary = ended_.back();
  summary.earlier_stages.assign(ended_.begin(), ended_.end() - 1);
  return summary;
}

}  // namespace rbm
