#pragma once

// The arithmetic on one row. A vector's lanes are filters, and a matrix of hidden units has a row
// for each place.

#include <span>

#include "core/base/matrix.h"
#include "core/base/random.h"
#include "core/kinds/conv/windows.h"

namespace rbm {

// Row a of `sums` gets the sum over b of values[starts[a] + steps[b]] times row b of `factors`.
// With places as the starts, taps as the steps and filters as the factors, this is the convolution.
// With the two swapped, and hidden means as the factors, it is the filters' gradient.
void SumWindows(const float* values, std::span<const uint32_t> starts,
                std::span<const uint32_t> steps, const Matrix& factors, bool adds, Matrix& sums);

// What to make of the hidden units' inputs. A unit's field is its filter's bias plus beta times its
// input, and in each block at most one unit is on. Outputs that are left empty are not computed.
struct Pooling {
  float beta = 1;
  // For each block and filter, the chance that a unit is on.
  std::span<float> pooled{};
  // The hidden units' means. If `given` is set, it says how much of each block is on.
  Matrix* means = nullptr;
  std::span<const float> given{};
  Matrix* states = nullptr;
  RandomKey key{};
  // Gets the sum over the blocks of log(1 + the sum of exp(field)).
  double* log_normalizer = nullptr;
};

void Pool(const Matrix& inputs, std::span<const float> bias, const Windows& windows,
          const Pooling& outputs);

// The filters as rows for the next function: each run of taps is padded with zeros to whole cache
// lines.
Matrix StampsOf(const Matrix& filters, const Windows& windows);

// Adds each hidden unit's filter, times its value, to the visible units under it. Most units are
// off, and cost next to nothing. `fields` has a cache line to spare at its end.
void SpreadWindows(const Matrix& hidden, const Matrix& stamps, const Windows& windows,
                   float* fields);

}  // namespace rbm
