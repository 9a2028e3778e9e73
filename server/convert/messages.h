#pragma once

// The core's values as the API's messages, and back.

#include "core/evaluate/partition.h"
#include "core/train/summary.h"
#include "proto/wire/options.h"
#include "rbm/v1/model.pb.h"

namespace rbm::server {

// `offset` is added to every likelihood of the rows.
v1::Checkpoint ToMessage(const CurvePoint& point, double offset = 0);
v1::TrainingSummary ToMessage(const TrainingSummary& summary, double offset = 0);
v1::LogPartition ToMessage(const LogPartition& partition);
LogPartition FromMessage(const v1::LogPartition& message);

// The form that a summary has in a model file.
std::string ToJson(const v1::TrainingSummary& summary);
// Empty if the text is no summary.
v1::TrainingSummary SummaryFromJson(const std::string& json);

}  // namespace rbm::server
