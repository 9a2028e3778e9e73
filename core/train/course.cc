#include "core/train/course.h"

#include <cmath>

namespace rbm {

void Course::BeginStage(std::string name, bool of_rows) {
  stage_ = std::move(name);
  of_rows_ = of_rows;
  fraction_ = 0;
}

RunState& Course::Run(const Recipe& recipe, const TrainingData& data, double until,
                      const MakeTrainee& make) {
  const bool resumes = begun_ < runs_.size();
  if (!resumes) runs_.emplace_back();
  RunState& run = runs_[begun_++];
  TrainingSummary& summary = run.summary;
  summary.stage = stage_;
  summary.of_rows = of_rows_;
  summary.options = AsOptions(recipe.settings, recipe.hidden);
  summary.train_rows = data.train_rows;
  summary.valid_rows = data.valid_rows;
  summary.binarized = recipe.settings.gibbs_steps != 0 &&
                      (data.train.has_probabilities() || data.valid.has_probabilities());
  const auto fraction = [&] {
    return std::lerp(fraction_, until, static_cast<double>(summary.updates) / recipe.updates);
  };
  if (!run.ended) {
    Recipe share = recipe;
    share.settings = data.team.ShareOf(recipe.settings);
    const std::unique_ptr<Trainee> trainee = make(share);
    for (size_t l = 0; l < trainee->learners.size() && resumes; ++l)
      trainee->learners[l].Restore(std::move(saved_.at(l)));
    const auto observe = [&] {
      observer_({(ended_.size() + fraction()) / stages_, summary,
                 monitoring_seconds_ + run.monitoring_seconds, &runs_, &trainee->learners});
    };
    RunRecipe(recipe, data, *trainee, run, observe, execution_);
  }
  fraction_ = fraction();
  monitoring_seconds_ += run.monitoring_seconds;
  return run;
}

TrainingSummary Course::Summary() const {
  TrainingSummary summary = ended_.back();
  summary.earlier_stages.assign(ended_.begin(), ended_.end() - 1);
  return summary;
}

}  // namespace rbm
