#pragma once

#include "core/kernels/panel.h"

namespace rbm {

// From rows of floats. The weights are read where they lie,
// and a row's sums do not depend on the other rows.
void SumProducts(ConstMatrixView rows, const Matrix& weights, size_t column, const float* bias,
                 float* sums);

}  // namespace rbm
