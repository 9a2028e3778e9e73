#pragma once

#include <string>

#include "core/table/table.h"

namespace rbm {

// Red, green and blue.
using Colour = std::array<uint8_t, 3>;

class Canvas {
 public:
  Canvas(size_t height, size_t width, Colour background)
      : width_(width), pixels_(height * width, background) {}

  Colour& At(size_t line, size_t column) { return pixels_[line * width_ + column]; }
  // A grey one, unless some pixel has colour.
  std::string Png() const;

 private:
  size_t width_;
  std::vector<Colour> pixels_;
};

// A PNG that shows each row as a picture, from black at 0 to white at `white`. Three or four
// channels begin with red, green and blue, and any other number is shown as its mean. Without a
// shape, a row is folded into the nearest square. `across` is the number of pictures in a line of
// the grid, or 0 for a square one.
std::string PictureGrid(ConstMatrixView rows, ImageShape shape, float white = 1, size_t across = 0);

// Each hidden unit's weights as a row in [0, 1], with zero at one half. The strongest come first.
Matrix FilterPictures(const Matrix& transposed_weights, size_t at_most);

}  // namespace rbm
