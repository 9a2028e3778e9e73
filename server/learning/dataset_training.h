#pragma once

#include <functional>

#include "core/train/trainer.h"
#include "server/learning/online_update.h"
#include "server/learning/scratch_rows.h"
#include "server/store/datasets.h"

namespace rbm::server {

// The work of one job: from its datasets to a new version.
class DatasetTraining {
 public:
  // Puts where the work stands into a checkpoint.
  using Save = std::function<void(store::JobCheckpoint&)>;
  // `save` is null once the work is done.
  using Observer = std::function<void(const TrainingProgress&, const Save& save)>;

  // Settles the columns, and throws if the specification cannot work. Needs the editor only until
  // it returns.
  DatasetTraining(const v1::JobSpec& spec, const Registry::Editor& editor, const Datasets& datasets,
                  Budget& memory, const Execution& execution);

  // The memory that Run() needs, and the version that it goes on from or 0.
  size_t most_bytes() const { return most_bytes_; }
  int64_t parent() const { return start_ ? start_->number : 0; }

  // Throws at the first cell that the model cannot take.
  void CheckRows(const Execution& execution) const;

  // Once only.
  NewVersion Run(std::optional<store::JobCheckpoint> checkpoint, const Observer& observer,
                 const Execution& execution);

  // Turns the trainer's likelihoods into those of the data's own units, once the run has begun.
  double likelihood_offset() const { return likelihood_offset_; }

 private:
  Columns Infer(const Execution& execution) const;
  void ForEachEncoded(const OpenDataset& dataset, const Execution& execution,
                      const std::function<void(RowsView)>& visit) const;
  NewVersion RunOnline(OnlineUpdate update, RowSet rows,
                       const std::optional<store::JobCheckpoint>& checkpoint,
                       const Observer& observer, const Execution& execution) const;

  std::filesystem::path scratch_folder_;
  v1::TrainingOptions options_;
  std::unique_ptr<OpenDataset> train_;
  std::unique_ptr<OpenDataset> valid_;
  Columns columns_;
  Layer visible_;
  std::shared_ptr<const Snapshot> start_;
  std::optional<OnlineUpdate> online_;
  double likelihood_offset_ = 0;
  size_t most_bytes_ = 0;
};

}  // namespace rbm::server
