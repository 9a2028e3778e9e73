#pragma once

#include <span>

#include "core/base/bits.h"
#include "core/base/matrix.h"
#include "core/base/random.h"

namespace rbm {

// What to make of the summed inputs ("fields") of a batch of binary units. Outputs that are left
// empty are not computed.
struct Activation {
  MatrixView fields{};
  MatrixView probabilities{};
  BitsView states{};

  // Row r draws its states from `key.With(first_row + r)`.
  RandomKey key{};
  size_t first_row = 0;

  // With one inverse temperature a row, probabilities and states follow the tempered field
  // base + beta * (field - base), where an empty `base` is zero. `fields` stays untempered.
  std::span<const float> betas{};
  std::span<const float> base{};
};

// Fills the part of the outputs whose corner is at `row` and `column`, a multiple of 64.
void Activate(ConstMatrixView fields, const Activation& outputs, size_t row = 0, size_t column = 0);

// The sum of softplus(beta * field) over one row.
double SoftplusSum(std::span<const float> fields, float beta = 1);

// The sum of softplus(field + factor * shift).
double ShiftedSoftplusSum(std::span<const float> fields, float factor,
                          std::span<const float> shift);

// Sets each bit with its value as the probability.
void DrawBits(std::span<const float> values, RandomKey key, std::span<uint64_t> bits);

}  // namespace rbm
