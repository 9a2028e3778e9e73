#pragma once

// Products of bits and weights can be summed in 16 bits, as multiples of a *grid*, which is a power
// of two. Sums that wrap around on the way do no harm if the result fits. They are exact for
// weights that lie on the grid, and otherwise those of the rounded weights.

#include "core/base/matrix.h"

namespace rbm {

// The finest grid on which every sum of a row's or of a column's weights fits. It is 0 if that grid
// would be coarse enough to change a model.
float FinestGrid(const Matrix& weights);

void RoundToGrid(float grid, Matrix& weights);

// A grid on which the sums fit and the weights lie already, or 0.
float ExactGrid(const Matrix& weights);

}  // namespace rbm
