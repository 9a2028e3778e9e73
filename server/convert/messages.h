#pragma once

// The core's values as the API's messages, and back.

#include "core/evaluate/partition.h"
#include "core/model/columns.h"
#include "core/train/summary.h"
#include "rbm/v1/model.pb.h"

namespace rbm::server {

// Leaves out the scale, which belongs to the columns.
TrainingOptions FromMessage(const v1::TrainingOptions& message);
v1::TrainingOptions ToMessage(const TrainingOptions& options);

Columns FromMessage(const v1::Columns& message);
v1::Columns ToMessage(const Columns& columns);

v1::TrainingSummary ToMessage(const TrainingSummary& summary);
v1::LogPartition ToMessage(const LogPartition& partition, uint64_t seed);

// The form that a summary has in a model file.
std::string ToJson(const v1::TrainingSummary& summary);
// Empty if the text is no summary.
v1::TrainingSummary SummaryFromJson(const std::string& json);

}  // namespace rbm::server
