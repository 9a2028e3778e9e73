#pragma once

#include "core/train/online.h"
#include "store/records.pb.h"

namespace rbm::server {

// Nothing is lost either way: training goes on from a record bit for bit as it would have.
store::Trainer ToRecord(const OnlineState& state);
OnlineState FromRecord(const store::Trainer& record);

}  // namespace rbm::server
