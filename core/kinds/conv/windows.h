#pragma once

#include <cstdint>
#include <vector>

#include "core/base/image_shape.h"

namespace rbm {

// The sizes of one convolutional layer.
struct ConvShape {
  ImageShape input;
  size_t filters = 0;
  // As the options give them. A picture of one line or one column keeps that side at 1.
  size_t filter_side = 0;
  size_t pool_side = 0;

  // One filter, which has all the input's channels, in the same order.
  ImageShape filter() const;
  // The places where a filter fits, with one channel for each filter.
  ImageShape map() const;
  // The pooling blocks, likewise. Those at the lower and the right edge may be cut short.
  ImageShape pooled() const;

  // Throws unless the filters fit the input, the blocks fit the map, and all is within the limits.
  // Layers are counted from 1.
  void Check(size_t layer) const;

  bool operator==(const ConvShape&) const = default;
};

// Where a layer's filters lie in a row, as offsets, so that the kernels need no geometry. Weight j
// of the hidden unit at place q meets the visible unit places[q] + taps[j].
struct Windows {
  explicit Windows(const ConvShape& shape);

  size_t blocks() const { return block_starts.size() - 1; }

  // Block after block.
  std::vector<uint32_t> places;
  // Block b has the places from block_starts[b] up to block_starts[b + 1].
  std::vector<uint32_t> block_starts;
  std::vector<uint32_t> taps;
  // The taps come in runs of so many neighbouring units.
  size_t run;
};

}  // namespace rbm
