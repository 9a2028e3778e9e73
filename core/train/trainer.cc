#include "core/train/trainer.h"

#include <cmath>
#include <utility>

#include "core/evaluate/anomaly.h"
#include "core/evaluate/missing.h"
#include "core/train/learner.h"
#include "core/train/monitor.h"

namespace rbm {
namespace {

double ScoreOf(const RunState& run) {
  const Checkpoint& chosen = run.summary.chosen.value();
  return chosen.valid_log_likelihood.value_or(chosen.train_log_likelihood);
}

void Inherit(const Layer& hidden, TrainingOptions& options) {
  CheckSameHidden(options, hidden);
  options.hidden_units = hidden.size();
  options.hidden_type = hidden.AllGroups()[0].type;
}

TrainingData Prepare(TrainingTask& task) {
  TrainingData data{std::move(task.train), std::move(task.valid), {}};
  if (data.valid.size() == 0) {
    const size_t held_out = HeldOutRows(task.options, data.train.size());
    if (held_out != 0) data.train.Shuffle(RandomKey(task.options.seed).With(Purpose::kHoldOut));
    data.valid = data.train.SplitOff(held_out);
  }
  data.base_means = data.train.Means();
  return data;
}

// Runs recipes one after another, and shares out the progress bar among them.
class Search {
 public:
  Search(TrainingTask task, const std::function<void(const TrainingProgress&)>& observer,
         const Execution& execution)
      : data_(Prepare(task)),
        start_(task.start),
        options_(task.options),
        runs_(std::move(task.runs)),
        learner_(std::move(task.learner)),
        observer_(observer),
        execution_(execution) {
    if (start_ != nullptr) Inherit(start_->hidden, options_);
  }

  TrainedModel Finish() && {
    if (options_.auto_hidden) options_.hidden_units = ChooseHiddenUnits();
    RunState& best = RunUntilMixed();
    best.summary.options.epochs = options_.epochs;
    best.summary.options.effort = options_.effort;
    if (trials_.size() > 1) best.summary.trials = trials_;
    std::vector<float> quantiles = QuantilesOf(best.rbm);
    return {{std::move(best.rbm), {}, std::move(data_.base_means), std::move(quantiles)},
            std::move(best.summary),
            monitoring_seconds_};
  }

 private:
  Recipe Plan(const TrainingOptions& options) const {
    return ChooseRecipe(options, data_.train.size(), data_.train.layer(), data_.train.has_holes());
  }

  std::vector<float> QuantilesOf(const Rbm& rbm) const {
    const size_t rows = data_.train.has_holes()
                            ? 500
                            : std::min<size_t>(10'000, (size_t{1} << 26) / rbm.visible.size());
    const States sample = data_.train.DrawSample(rows, RandomKey(options_.seed));
    const Layer base = LayerWithMeans(rbm.visible, data_.base_means);
    const States whole =
        Realize({rbm, base}, sample.view(), RandomKey(options_.seed), 0, {}, execution_);
    return EnergyQuantiles(rbm, whole.view(), execution_);
  }

  // The run fills the progress bar from where it stands up to `until`.
  RunState& Run(const Recipe& recipe, double until) {
    if (begun_ == runs_.size()) {
      runs_.emplace_back();
      learner_ = {start_ != nullptr ? *start_
                                    : InitialRbm(data_.train.layer(), data_.base_means,
                                                 recipe.hidden, options_.seed),
                  data_.base_means};
    }
    RunState& run = runs_[begun_++];
    const auto fraction = [&] {
      return std::lerp(fraction_, until, static_cast<double>(run.summary.updates) / recipe.updates);
    };
    const auto observe = [&](const LearnerState& learner) {
      observer_({fraction(), run.summary, monitoring_seconds_ + run.monitoring_seconds, &runs_,
                 &learner});
    };
    RunRecipe(recipe, data_, run, run.ended ? LearnerState() : std::exchange(learner_, {}), observe,
              execution_);
    fraction_ = fraction();
    monitoring_seconds_ += run.monitoring_seconds;
    if (data_.valid.size() != 0) {
      trials_.push_back({recipe.hidden.size(), recipe.settings.weight_decay, ScoreOf(run),
                         recipe.settings.sampler});
    }
    return run;
  }

  // A run that overfits stops early. The updates that it leaves go to one with stronger decay.
  RunState& RunWithEnoughDecay(Recipe recipe, double until) {
    constexpr float kGrowth = 5;
    const size_t all_updates = recipe.updates;
    RunState* best = &Run(recipe, until);
    while (recipe.stops_early && !options_.weight_decay &&
           Overfits(best->summary.chosen.value(), best->summary.curve.back()) &&
           recipe.updates - best->summary.updates > all_updates / 5) {
      recipe.updates -= best->summary.updates;
      recipe.settings.weight_decay *= kGrowth;
      RunState& run = Run(recipe, until);
      if (ScoreOf(run) <= ScoreOf(*best)) break;
      best->rbm = {};
      best = &run;
    }
    work_left_ =
        static_cast<double>(recipe.updates - runs_[begun_ - 1].summary.updates) / all_updates;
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
      for (size_t trial = 0; trial < begun_; ++trial) runs_[trial].rbm = {};
      if (size == 0 || score > best_score + kWorthwhile * std::abs(best_score)) {
        best_units = units;
        best_score = score;
      }
    }
    return best_units;
  }

  TrainingData data_;
  const Rbm* start_;
  TrainingOptions options_;
  std::deque<RunState> runs_;
  size_t begun_ = 0;
  LearnerState learner_;
  const std::function<void(const TrainingProgress&)>& observer_;
  const Execution& execution_;
  std::vector<Trial> trials_;
  double fraction_ = 0;
  // The share of its updates that RunWithEnoughDecay() last left unused.
  double work_left_ = 0;
  double monitoring_seconds_ = 0;
};

}  // namespace

Recipe CheckTask(TrainingOptions options, const Layer& visible, size_t train_rows,
                 size_t valid_rows, const Rbm* start) {
  CheckOptions(options);
  if (start != nullptr) Inherit(start->hidden, options);
  if (valid_rows != 0 && options.valid_fraction)
    Reject("give either validation rows or valid_fraction, not both");
  if (options.auto_hidden && valid_rows + HeldOutRows(options, train_rows) == 0) {
    Reject("choosing the hidden size needs validation rows; give some, or a valid_fraction");
  }
  return ChooseRecipe(options, train_rows, visible, false);
}

TrainedModel Train(TrainingTask task, const std::function<void(const TrainingProgress&)>& observer,
                   const Execution& execution) {
  CheckTask(task.options, task.train.layer(), task.train.size(), task.valid.size(), task.start);
  return Search(std::move(task), observer, execution).Finish();
}

}  // namespace rbm
