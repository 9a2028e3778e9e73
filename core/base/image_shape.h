#pragma once

#include <cstddef>
#include <string>

namespace rbm {

// How the values of a row lie in a picture. A sequence is a picture of one line. The height and the
// width are zero if the row has no shape.
struct ImageShape {
  size_t height = 0;
  size_t width = 0;
  size_t channels = 1;
  // Whole channels follow each other, as in PyTorch. Otherwise a pixel's channels are neighbours.
  bool channels_first = false;

  bool empty() const { return width == 0; }
  size_t size() const { return height * width * channels; }
  // Unlike a comparison with size(), this cannot overflow.
  bool Holds(size_t values) const {
    return static_cast<double>(height) * static_cast<double>(width) * channels == values;
  }
  size_t IndexOf(size_t line, size_t column, size_t channel) const {
    const size_t pixel = line * width + column;
    return channels_first ? channel * height * width + pixel : pixel * channels + channel;
  }
  size_t ChannelAt(size_t index) const {
    return channels_first ? index / (height * width) : index % channels;
  }
  // Such as 28x28 or 32x32x3.
  std::string Text() const {
    return std::to_string(height) + "x" + std::to_string(width) +
           (channels == 1 ? "" : "x" + std::to_string(channels));
  }

  bool operator==(const ImageShape&) const = default;
};

}  // namespace rbm
