#pragma once

#include <deque>
#include <memory>

#include "core/train/loop/run.h"

namespace rbm {

// What training resumes from after a restart.
struct Checkpoint {
  std::deque<RunState> runs{};
  // These are of the last run's objective, block by block.
  std::vector<Parameters> parameters{};
  std::vector<OptimizerState> optimizer{};
  NegativePhase chains{};
};

// Thrown at a run whose recipe or shapes are not those that the checkpoint has for it.
struct StaleCheckpoint {};

struct TrainingProgress {
  // From 0 to 1, never falling.
  double fraction;
  const TrainingSummary& summary;
  double monitoring_seconds;
  // What a checkpoint would hold. Null where there is nothing to go on from.
  const std::deque<RunState>* runs = nullptr;
  Objective* objective = nullptr;
};

using TrainingObserver = std::function<void(const TrainingProgress&)>;

// Takes one model's training through its stages, such as the layers of a deep model and then its
// fine-tuning. A stage has one run, or compares several. To resume, training starts again from the
// top and asks for the same runs, and those that the checkpoint has as ended return at once.
class Stages {
 public:
  // The recipe is this process's share.
  using MakeObjective = std::function<std::unique_ptr<Objective>(const Recipe&)>;

  // Borrows the observer and the execution.
  Stages(size_t count, Checkpoint earlier, const TrainingObserver& observer,
         const Execution& execution)
      : count_(count),
        checkpoint_(std::move(earlier)),
        observer_(observer),
        execution_(execution) {}

  size_t count() const { return count_; }
  const Execution& execution() const { return execution_; }

  // The arguments are as in TrainingSummary.
  void Begin(std::string name, bool of_rows);
  // Meanwhile the stage's progress goes from where it stands up to `until`.
  RunState& Run(const Recipe& recipe, const TrainingData& data, double until,
                const MakeObjective& make);
  // The summary of the run that the stage is to keep. Throws if that has collapsed.
  TrainingSummary Judged(const RunState& run, const Recipe& recipe, const TrainingData& data,
                         const MakeObjective& make) const;
  // `summary` describes the run whose result the stage has kept.
  void End(TrainingSummary summary) { ended_.push_back(std::move(summary)); }
  // A whole stage that has one run. Returns its result.
  const std::vector<Parameters>& RunStage(std::string name, bool of_rows, const Recipe& recipe,
                                          const TrainingData& data, const MakeObjective& make);

  // Of the last stage, with the others as its `earlier_stages`.
  TrainingSummary Summary() const;
  double monitoring_seconds() const { return monitoring_seconds_; }

 private:
  size_t count_;
  // Its runs grow as training goes on.
  Checkpoint checkpoint_;
  const TrainingObserver& observer_;
  const Execution& execution_;
  size_t runs_begun_ = 0;
  std::vector<TrainingSummary> ended_;
  // These three are of the current stage.
  std::string name_;
  bool of_rows_ = true;
  double fraction_ = 0;
  double monitoring_seconds_ = 0;
};

}  // namespace rbm
