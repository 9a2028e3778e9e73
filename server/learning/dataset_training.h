#pragma once

#include <functional>

#include "core/train/trainer.h"
#include "server/learning/online_update.h"
#include "server/store/datasets.h"

namespace rbm::server {

// The work of one job: from its datasets to a new version.
class DatasetTraining {
 public:
  using Observer = std::function<void(const TrainingProgress&)>;

  // Throws if the specification cannot work. Needs the editor only until it returns.
  DatasetTraining(const v1::JobSpec& spec, const Registry::Editor& editor,
                  const Datasets& datasets);

  // Throws at the first cell that the model cannot take.
  void CheckRows(const Execution& execution) const;

  NewVersion Run(const Observer& observer, const Execution& execution) &&;

 private:
  TrainingTask TaskOver(RowsView train, RowsView valid) const;
  RowEncoder EncoderFor(const OpenDataset& dataset) const;
  // Replaces the dataset's rows with the values of the model's units.
  void Encode(OpenDataset& dataset, const Execution& execution) const;
  NewVersion RunOnline(OnlineUpdate update, const Observer& observer, const Execution& execution);

  const Datasets& datasets_;
  v1::TrainingOptions options_;
  OpenDataset train_;
  OpenDataset valid_;
  Columns columns_;
  size_t visible_units_;
  std::shared_ptr<const Snapshot> start_;
  std::optional<OnlineUpdate> online_;
};

}  // namespace rbm::server
