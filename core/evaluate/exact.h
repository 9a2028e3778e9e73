#pragma once

#include "core/model/rbm.h"

namespace rbm {

inline constexpr size_t kMaxEnumeratedUnits = 25;

bool CanEnumerate(const Rbm& rbm);

// log Z, as a sum over every state of the smaller layer. Requires CanEnumerate().
double ExactLogPartition(const Rbm& rbm, const Execution& execution = {});

}  // namespace rbm
