#pragma once

#include <span>

namespace rbm {

// log(sum of exp(value)), without overflow. There is at least one value, and the largest is finite.
double LogSumOfExps(std::span<const float> values);

}  // namespace rbm
