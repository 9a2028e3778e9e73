#include "core/train/search.h"

#include <cmath>

#include "core/train/divergence.h"
#include "core/train/monitor.h"

namespace rbm {
namespace {

double ScoreOf(const RunState& run) {
  const Checkpoint& chosen = run.summary.chosen.value();
  return chosen.valid_log_likelihood.value_or(chosen.train_log_likelihood);
}

class Search {
 public:
  Search(Course& course, const TrainingData& data, TrainingOptions options, const Rbm* start)
      : course_(course), data_(data), options_(std::move(options)), start_(start) {}

  Rbm Finish() && {
    if (options_.auto_hidden) options_.hidden_units = ChooseHiddenUnits();
    const RunState& best = RunUntilMixed();
    TrainingSummary summary = best.summary;
    if (trials_.size() > 1) summary.trials = trials_;
    course_.EndStage(std::move(summary));
    return best.result[0];
  }

 private:
  Recipe Plan(const TrainingOptions& options) const {
    return ChooseRecipe(options, data_.train_rows, data_.train.layer(), data_.holes);
  }

  RunState& Run(const Recipe& recipe, double until) {
    RunState& run = course_.Run(recipe, data_, until, [&](const Recipe& share) {
      return RbmTrainee(share, data_,
                        start_ != nullptr ? *start_
                                          : InitialRbm(data_.train.layer(), data_.base_means,
                                                       recipe.hidden, options_.seed));
    });
    for (const Rbm& rbm : run.result)
      DivergenceGuard(rbm, recipe.settings)
          .CheckLikelihood(rbm, run.summary.chosen.value().train_log_likelihood);
    runs_.push_back(&run);
    if (data_.valid_rows != 0) {
      trials_.push_back({recipe.hidden.size(), recipe.settings.weight_decay, ScoreOf(run),
                         recipe.settings.sampler});
    }
    return run;
  }

  double WorkOf(const Recipe& recipe, size_t updates) const {
    return updates * UpdateCost(recipe.settings, data_.train.layer(), recipe.hidden);
  }

  // A run that overfits stops early. The work that it leaves goes to one with stronger decay, and
  // to better samples rather than to updates that it would not reach: with few Gibbs steps, small
  // data grows modes that the chains and the monitor both miss.
  RunState& RunWithEnoughDecay(Recipe recipe, double until) {
    constexpr float kGrowth = 5;
    constexpr size_t kEnoughGibbsSteps = 8;
    const double all_work = WorkOf(recipe, recipe.updates);
    const auto run = [&] {
      RunState& ended = Run(recipe, until);
      work_left_ = WorkOf(recipe, recipe.updates - ended.summary.updates) / all_work;
      return &ended;
    };
    RunState* best = run();
    while (recipe.stops_early && !options_.weight_decay && work_left_ > 0.2 &&
           Overfits(best->summary.chosen.value(), best->summary.curve.back())) {
      Settings& settings = recipe.settings;
      settings.weight_decay *= kGrowth;
      const auto affordable = [&] { return work_left_ * all_work / WorkOf(recipe, 1); };
      while (!options_.gibbs_steps &&
             settings.gibbs_steps * settings.temperatures < kEnoughGibbsSteps &&
             affordable() > 4 * best->summary.chosen.value().updates)
        ++settings.gibbs_steps;
      recipe.updates = std::max(1L, std::lround(affordable()));
      RunState* retry = run();
      if (ScoreOf(*retry) <= ScoreOf(*best)) break;
      best->result.clear();
      best = retry;
    }
    return *best;
  }

  // Well-separated clusters trap plain chains, and the run stops early. The work that it leaves
  // goes to parallel tempering.
  RunState& RunUntilMixed() {
    RunState& plain = RunWithEnoughDecay(Plan(options_), 1);
    constexpr double kLeastWorkLeft = 0.2;
    if (options_.sampler || options_.epochs || options_.chains || options_.gibbs_steps ||
        work_left_ < kLeastWorkLeft ||
        !Drifts(plain.summary.chosen.value(), plain.summary.curve.back()))
      return plain;
    TrainingOptions options = options_;
    options.sampler = Sampler::kPt;
    Recipe recipe = Plan(options);
    recipe.updates = std::ceil(recipe.updates * work_left_);
    RunState& tempered = RunWithEnoughDecay(recipe, 1);
    return ScoreOf(tempered) > ScoreOf(plain) ? tempered : plain;
  }

  // Doubles the size, in shorter runs, until that no longer pays.
  size_t ChooseHiddenUnits() {
    constexpr size_t kFewest = 8;
    constexpr size_t kSizes = 9;
    constexpr double kShareOfBar = 0.6;
    // Of the likelihood. A smaller gain is not worth twice the units.
    constexpr double kWorthwhile = 0.002;
    TrainingOptions options = options_;
    options.effort = options_.effort.value_or(1) / 4;
    size_t best_units = 0;
    double best_score = 0;
    for (size_t size = 0; size < kSizes; ++size) {
      const size_t units = kFewest << size;
      if (units * data_.train.cols() > kMaxWeights || (size > 0 && units > 4 * best_units)) break;
      options.hidden_units = units;
      const double score =
          ScoreOf(RunWithEnoughDecay(Plan(options), kShareOfBar * (size + 1) / kSizes));
      for (RunState* trial : runs_) trial->result.clear();
      if (size == 0 || score > best_score + kWorthwhile * std::abs(best_score)) {
        best_units = units;
        best_score = score;
      }
    }
    return best_units;
  }

  Course& course_;
  const TrainingData& data_;
  TrainingOptions options_;
  const Rbm* start_;
  std::vector<RunState*> runs_;
  std::vector<Trial> trials_;
  // The share of its work that RunWithEnoughDecay() last left unused.
  double work_left_ = 0;
};

}  // namespace

Rbm SearchForRbm(Course& course, const TrainingData& data, const TrainingOptions& options,
                 const Rbm* start) {
  return Search(course, data, options, start).Finish();
}

}  // namespace rbm
