#pragma once

#include "core/model/online_update.h"
#include "server/store/model_writer.h"

namespace rbm::server {

// One online update on its way to becoming a version: for TrainBatch and for online jobs. It holds
// its share of `memory` while it lives.
class OnlineUpdate {
 public:
  // Goes on from the writer's current version, and from its stored trainer if it has one.
  OnlineUpdate(const ModelWriter& writer, const v1::TrainingOptions& given, Budget& memory);
  // For a model that does not exist yet.
  OnlineUpdate(Columns columns, const Layer& visible, const v1::TrainingOptions& given,
               Budget& memory);

  const Model& start() const { return start_; }
  OnlineTrainer& trainer() { return *trainer_; }
  size_t bytes() const { return memory_.bytes(); }

  NewVersion Finish(const Execution& execution) &&;

 private:
  // Grows the share to what training with these settings takes.
  void Reserve(const Settings& settings, const Layer& visible, const Layer& hidden);

  // Null for a new model.
  std::shared_ptr<const Snapshot> parent_;
  Model start_;
  // What the parent takes of the memory that the update could otherwise have.
  size_t parent_bytes_ = 0;
  Budget::Share memory_;
  std::optional<OnlineTrainer> trainer_;
};

}  // namespace rbm::server
