#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/base/bits.h"
#include "core/base/execution.h"
#include "core/base/matrix.h"

namespace rbm {

// Packs rows whose values are all 0 or `one`. Returns false, early, if any is not.
bool PackBits(ConstMatrixView values, float one, BitsView bits, const Execution& execution = {});

// Writes `one` for each set bit and 0 for the rest.
void UnpackBits(ConstBitsView bits, float one, MatrixView values);

// The index of the first value that is NaN or outside [low, high].
std::optional<size_t> FindOutside(std::span<const float> values, float low, float high);

size_t CountOnes(std::span<const uint64_t> words);

// Adds `factor` times each column's number of ones.
void AddColumnSums(ConstBitsView bits, float factor, std::span<float> sums);

// The sum of the values whose bit is set.
double SumWhereSet(std::span<const uint64_t> bits, std::span<const float> values);

}  // namespace rbm
