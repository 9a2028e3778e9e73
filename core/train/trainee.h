#pragma once

#include <memory>

#include "core/evaluate/ais.h"
#include "core/train/recipe.h"
#include "core/train/row_set.h"
#include "core/train/summary.h"
#include "core/train/team.h"

namespace rbm {

// This process's share of the rows.
struct TrainingData {
  TrainingData(RowSet train_share, RowSet valid_share, const Team& members);

  RowSet train;
  // May be empty.
  RowSet valid;
  const Team& team;

  // These are of all shares together.
  size_t train_rows;
  size_t valid_rows;
  bool holes;
  std::vector<float> base_means;
};

// Some neighbouring rows of a set, and the key to draw them with.
struct Batch {
  const RowSet& rows;
  size_t first;
  size_t count;
  RandomKey key;

  States Draw() const;
};

// What the training loop needs to know of one kind of model: how to get its gradients, and how to
// score it. The parameters are those of its learners.
class Trainee {
 public:
  virtual ~Trainee() = default;

  // Fills in every learner's gradient.
  virtual void Gather(const Batch& batch, const Execution& execution) = 0;

  // The updates after which to score, rising to the run's last.
  virtual std::vector<size_t> Checkpoints() const = 0;
  // `result` has each learner's. Fills in all but the epochs. `schedule` is handed from one
  // checkpoint to the next.
  virtual Checkpoint Score(const std::vector<Rbm>& result, size_t updates, Schedule& schedule,
                           const Execution& execution) = 0;
  // Of the result that was scored last.
  virtual std::vector<Diagnosis> Diagnose(const std::vector<Rbm>& /*result*/,
                                          const Execution& /*execution*/) const {
    return {};
  }

  std::vector<Learner> learners;
};

// Each borrows the data. The recipes are this process's share.

std::unique_ptr<Trainee> RbmTrainee(const Recipe& recipe, const TrainingData& data, Rbm start);
// Its one learner has the layers joined.
std::unique_ptr<Trainee> DbmTrainee(const Recipe& recipe, const TrainingData& data,
                                    const Model& start);
// Its one learner has all units on both sides, and the couplings between them.
std::unique_ptr<Trainee> BmTrainee(const Recipe& recipe, const TrainingData& data, const Bm& start);

}  // namespace rbm
