#pragma once

#include "core/kinds/ratings/ratings_machine.h"

namespace rbm {

struct RatingsTask {
  // A row for each person, and a column for each item.
  SparseView histories;
  // Further ratings of the same people. If it is empty, some of the others are held out, and the
  // last passes take them back.
  SparseView valid{};
  // Otherwise the values mean nothing.
  bool rated = true;
  // Of these, the hidden units, the epochs, the effort, the share to hold out and the seed count.
  TrainingOptions options{};
};

struct TrainedRatings {
  std::shared_ptr<RatingsMachine> machine;
  TrainingSummary summary;
};

// Throws if the options do not fit. Returns the most memory that training takes, besides the task.
size_t CheckRatingsTask(const RatingsTask& task);

TrainedRatings TrainOnRatings(const RatingsTask& task, const TrainingObserver& observer,
                              const Execution& execution);

}  // namespace rbm
