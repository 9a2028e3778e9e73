#pragma once

#include <string>

#include "core/table/table.h"

namespace rbm {

// A grey PNG that shows each row as a picture, from black at 0 to white at `white`. Without a
// shape, a row is folded into the nearest square. `across` is the number of pictures in a line of
// the grid, or 0 for a square one.
std::string PictureGrid(ConstMatrixView rows, ImageShape shape, float white = 1, size_t across = 0);

// Each hidden unit's weights as a row in [0, 1], with zero at one half. The strongest come first.
Matrix FilterPictures(const Matrix& transposed_weights, size_t at_most);

}  // namespace rbm
