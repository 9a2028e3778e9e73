#pragma once

#include <deque>

#include "core/train/run.h"

namespace rbm {

// Where an earlier call with the same task stood, as in its TrainingProgress.
struct Resumption {
  std::deque<RunState> runs{};
  std::vector<LearnerState> learners{};
};

struct TrainingProgress {
  // From 0 to 1, never falling.
  double fraction;
  const TrainingSummary& summary;
  double monitoring_seconds;
  // The runs so far, and the learners of the last. Null where there is nothing to go on from.
  const std::deque<RunState>* runs = nullptr;
  const std::vector<Learner>* learners = nullptr;
};

using TrainingObserver = std::function<void(const TrainingProgress&)>;

// Takes a task's runs one after another, stage by stage, and shares out the progress bar among
// them. A task that is resumed asks for the same runs again, and those that had ended return at
// once.
class Course {
 public:
  using MakeTrainee = std::function<std::unique_ptr<Trainee>(const Recipe& share)>;

  // Borrows the observer and the execution.
  Course(size_t stages, Resumption earlier, const TrainingObserver& observer,
         const Execution& execution)
      : stages_(stages),
        runs_(std::move(earlier.runs)),
        saved_(std::move(earlier.learners)),
        observer_(observer),
        execution_(execution) {}

  const Execution& execution() const { return execution_; }

  // The arguments are as in TrainingSummary.
  void BeginStage(std::string name, bool of_rows);
  // The run fills the stage's part of the bar from where it stands up to `until`.
  RunState& Run(const Recipe& recipe, const TrainingData& data, double until,
                const MakeTrainee& make);
  // With that of the run that it kept.
  void EndStage(TrainingSummary summary) { ended_.push_back(std::move(summary)); }

  // Of the last stage, and in it of the others.
  TrainingSummary Summary() const;
  double monitoring_seconds() const { return monitoring_seconds_; }

 private:
  size_t stages_;
  std::deque<RunState> runs_;
  std::vector<LearnerState> saved_;
  const TrainingObserver& observer_;
  const Execution& execution_;
  size_t begun_ = 0;
  std::vector<TrainingSummary> ended_;
  std::string stage_;
  bool of_rows_ = true;
  // Of the stage.
  double fraction_ = 0;
  double monitoring_seconds_ = 0;
};

}  // namespace rbm
