#pragma once

#include "core/train/online.h"
#include "server/store/registry.h"

namespace rbm::server {

// One online update on its way to becoming a version: for TrainBatch and for online jobs.
class OnlineUpdate {
 public:
  // Goes on from the editor's current version, and from its stored trainer if it has one.
  OnlineUpdate(const Registry::Editor& editor, const v1::TrainingOptions& given);
  // For a model that does not exist yet.
  OnlineUpdate(Columns columns, size_t visible_units, const v1::TrainingOptions& given);

  const Columns& columns() const { return columns_; }
  size_t visible_units() const { return visible_units_; }
  OnlineTrainer& trainer() { return trainer_; }

  NewVersion Finish(const Execution& execution) &&;

 private:
  OnlineUpdate(const Registry::Editor& editor, const Snapshot& current,
               const v1::TrainingOptions& given);

  Columns columns_;
  size_t visible_units_;
  int64_t parent_ = 0;
  OnlineTrainer trainer_;
};

// Throws if the options ask for another scale than that of the columns which are inherited.
void CheckSameScale(const v1::TrainingOptions& options, const Columns& columns);

}  // namespace rbm::server
