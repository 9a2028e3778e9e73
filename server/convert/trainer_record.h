#pragma once

#include "core/train/loop/online.h"
#include "core/train/loop/stages.h"
#include "store/records.pb.h"

namespace rbm::server {

// Nothing is lost either way: training goes on from a record bit for bit as it would have.
store::Trainer ToRecord(const OnlineState& state);
OnlineState FromRecord(const store::Trainer& record);

void Store(const TrainingProgress& progress, store::JobCheckpoint& record);
Checkpoint FromRecord(const store::JobCheckpoint& record);

}  // namespace rbm::server
