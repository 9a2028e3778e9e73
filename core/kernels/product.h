#pragma once

#include <span>

#include "core/base/execution.h"
#include "core/base/rows.h"
#include "core/kernels/activation.h"

namespace rbm {

// Computes the fields `bias + input * weights` a tile at a time, and activates each tile while it
// is in the cache. An empty `bias` is zero. The tiles depend on the shapes alone, so the result is
// the same, bit for bit, on any number of threads. A `grid` other than 0 lets a product with bits
// round the weights to its multiples, as weight_grid.h describes.
void MultiplyAndActivate(RowsView input, const Matrix& weights, std::span<const float> bias,
                         const Activation& outputs, const Execution& execution, float grid = 0);

// Reads only the weight rows of the listed entries.
void MultiplyAndActivate(const SparseView& input, const Matrix& weights,
                         std::span<const float> bias, const Activation& outputs,
                         const Execution& execution);

}  // namespace rbm
