#pragma once

#include <cstdint>
#include <span>

#include "core/kernels/activation.h"

namespace rbm {

// Neighbouring units of which one is on, with chances in proportion to exp(field).
struct Choice {
  uint32_t first;
  uint32_t size;
  // All may be off instead, as if there were one more unit with a field of 0.
  bool may_be_off;
};

// A unit with this field is never on.
inline constexpr float kBarredField = -1e30F;

// Fills the probabilities and the states of the choices' units, in the outputs' rows from `row` on,
// and leaves the other units as they are. The choices are in order. Nothing is tempered.
void ActivateChoices(ConstMatrixView fields, std::span<const Choice> choices,
                     const Activation& outputs, size_t row = 0);

}  // namespace rbm
