#pragma once

#include "core/base/matrix.h"

namespace rbm {

// sums += left * right, by Eigen on the current instruction set and the calling thread.
void AddDenseProduct(ConstMatrixView left, ConstMatrixView right, MatrixView sums);

}  // namespace rbm
