#pragma once

#include <functional>

#include "core/model/ratings_training.h"
#include "server/learning/online_update.h"
#include "server/store/datasets.h"

namespace rbm::server {

// The work of one job: from its datasets to a new version.
class DatasetTraining {
 public:
  // Puts where the work stands into a checkpoint.
  using Save = std::function<void(store::JobCheckpoint&)>;
  // `save` is null once the work is done.
  using Observer = std::function<void(const TrainingProgress&, const Save& save)>;

  // Settles the columns, and throws if the specification cannot work. Needs the writer only until
  // it returns, and borrows the execution.
  DatasetTraining(const v1::JobSpec& spec, const ModelWriter& writer, Datasets& datasets,
                  Budget& memory, const Execution& execution);

  // The memory that Run() needs besides what this holds already, and both together.
  size_t more_bytes() const { return more_bytes_; }
  size_t all_bytes() const {
    return more_bytes_ + (start_ ? start_->memory.bytes() : 0) + (online_ ? online_->bytes() : 0);
  }
  // The version that it goes on from, or 0.
  int64_t parent() const { return start_ ? start_->number : 0; }

  // Throws at the first cell that the model cannot take.
  void CheckRows() const;

  // Once only. `on_stale` is called if the checkpoint turns out not to fit.
  NewVersion Run(std::optional<store::JobCheckpoint> checkpoint, const Observer& observer,
                 const std::function<void()>& on_stale);

  // Turns the trainer's likelihoods into those of the data's own units, once the run has begun.
  double likelihood_offset() const { return likelihood_offset_; }

 private:
  // Empty if the name is.
  std::optional<Table> Open(const std::string& name);
  NewVersion VersionOf(TrainedModel trained, const Observer& observer) const;
  NewVersion RunOnline(RowSet rows, const std::optional<store::JobCheckpoint>& checkpoint,
                       const Observer& observer, const std::function<void()>& on_stale);

  Datasets& datasets_;
  const Execution& execution_;
  TrainingOptions options_;
  std::vector<std::unique_ptr<OpenDataset>> opened_;
  // One of these two is set.
  std::optional<TrainingTables> tables_;
  std::optional<RatingsTraining> ratings_;
  std::shared_ptr<const Snapshot> start_;
  std::optional<OnlineUpdate> online_;
  double likelihood_offset_ = 0;
  size_t more_bytes_ = 0;
};

}  // namespace rbm::server
