#pragma once

// From a table of ratings to a model. The ratings never become rows of units, which would cost
// people times items.

#include "core/kinds/ratings/ratings_training.h"
#include "core/model/training_tables.h"

namespace rbm {

// Whether the options ask for a model of ratings. So does a sparse table whose cells are mostly
// absent and missing, unless an option asks for what only other kinds have.
bool AsksForRatings(const TrainingTables::Sources& sources, const TrainingOptions& options,
                    const ColumnOptions& columns);

// Holds all the ratings, and borrows nothing.
class RatingsTraining {
 public:
  // Throws at the first cell or option that does not fit.
  RatingsTraining(const TrainingTables::Sources& sources, const TrainingOptions& options,
                  const ColumnOptions& columns, const Reserve& reserve_memory = ReserveNothing);

  const Columns& columns() const { return columns_; }
  // The most memory that it takes, with that of Train().
  size_t Bytes() const;
  TrainedModel Train(const TrainingObserver& observer, const Execution& execution) const;

 private:
  RatingsTask Task() const;

  TrainingOptions options_;
  Columns columns_;
  bool rated_ = false;
  SparseRows histories_;
  std::optional<SparseRows> valid_;
};

}  // namespace rbm
