#pragma once

#include "core/layers/dense.h"
#include "core/layers/stack.h"

namespace rbm {

// An encoder with the stack's weights, then a decoder with their transposes.
std::vector<Dense> Unroll(const Stack& stack);

}  // namespace rbm
