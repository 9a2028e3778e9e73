#pragma once

#include "core/train/online.h"
#include "store/records.pb.h"

namespace rbm::server {

// Nothing is lost either way: training goes on from a record bit for bit as it would have.
store::Trainer ToRecord(const OnlineState& state);
// `kinds` has the types of the units.
OnlineState FromRecord(const store::Trainer& record, const Rbm& kinds);

}  // namespace rbm::server
