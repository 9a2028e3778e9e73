#pragma once

#include "core/train/online.h"
#include "core/train/trainer.h"
#include "store/records.pb.h"

namespace rbm::server {

// Nothing is lost either way: training goes on from a record bit for bit as it would have.
store::Trainer ToRecord(const OnlineState& state);
// `kinds` has the types of the units.
OnlineState FromRecord(const store::Trainer& record, const Rbm& kinds);

void Store(const TrainingProgress& progress, store::JobCheckpoint& record);
// Makes the task go on from the record.
void Load(const store::JobCheckpoint& record, TrainingTask& task);

}  // namespace rbm::server
