#pragma once

#include "core/train/online.h"
#include "server/store/registry.h"

namespace rbm::server {

// One online update on its way to becoming a version: for TrainBatch and for online jobs. It holds
// its share of `memory` while it lives.
class OnlineUpdate {
 public:
  // Goes on from the editor's current version, and from its stored trainer if it has one.
  OnlineUpdate(const Registry::Editor& editor, const v1::TrainingOptions& given, Budget& memory);
  // For a model that does not exist yet.
  OnlineUpdate(Columns columns, const Layer& visible, const v1::TrainingOptions& given,
               Budget& memory);

  const Columns& columns() const { return columns_; }
  const Layer& visible() const { return visible_; }
  OnlineTrainer& trainer() { return trainer_; }
  size_t bytes() const { return memory_.bytes(); }

  NewVersion Finish(const Execution& execution) &&;

 private:
  OnlineUpdate(const Registry::Editor& editor, const Snapshot& current,
               const v1::TrainingOptions& given, Budget& memory);

  Columns columns_;
  Layer visible_;
  int64_t parent_ = 0;
  std::vector<float> inherited_quantiles_;
  Budget::Share memory_;
  OnlineTrainer trainer_;
};

// Throws if the options would change columns that are inherited.
void CheckSameColumns(const v1::TrainingOptions& options, const Columns& columns);

}  // namespace rbm::server
