#pragma once

#include "core/table/columns.h"
#include "rbm/v1/columns.pb.h"

namespace rbm::wire {

// Unchecked: LayerOf() does that.
Columns FromMessage(const v1::Columns& message);
v1::Columns ToMessage(const Columns& columns);

}  // namespace rbm::wire
