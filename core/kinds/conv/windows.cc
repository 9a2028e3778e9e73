#include "core/kinds/conv/windows.h"

#include "core/layers/rbm.h"

namespace rbm {
namespace {

// One row's hidden units are held as floats, twice, by every thread that works on the layer.
constexpr size_t kMaxHiddenUnits = size_t{1} << 24;
constexpr size_t kMaxFilterWeights = size_t{1} << 22;

size_t SideWithin(size_t input_side, size_t side) { return input_side == 1 ? 1 : side; }

std::string SizeOf(size_t height, size_t width) {
  return height == 1 ? fmt::format("{} places", width) : fmt::format("{} by {}", height, width);
}

}  // namespace

ImageShape ConvShape::filter() const {
  return {SideWithin(input.height, filter_side), SideWithin(input.width, filter_side),
          input.channels, input.channels_first};
}

ImageShape ConvShape::map() const {
  return {input.height - filter().height + 1, input.width - filter().width + 1, filters};
}

ImageShape ConvShape::pooled() const {
  return {CeilDiv(map().height, pool_side), CeilDiv(map().width, pool_side), filters};
}

void ConvShape::Check(size_t layer) const {
  if (filters == 0 || filter_side == 0 || pool_side == 0)
    Reject("a convolutional layer needs at least one filter, and sides of at least 1");
  const std::string what = layer > 1           ? fmt::format("the input of layer {}", layer)
                           : input.height == 1 ? "the sequence"
                                               : "the picture";
  if (filter().height > input.height || filter().width > input.width) {
    Reject("a filter of {} is larger than {}, which has {}; choose a smaller filter{}",
           SizeOf(filter().height, filter().width), what, SizeOf(input.height, input.width),
           layer > 1 ? " or pool, or fewer layers" : "");
  }
  if (SideWithin(input.height, pool_side) > map().height ||
      SideWithin(input.width, pool_side) > map().width) {
    Reject(
        "a pool of {} does not fit: a filter of {} leaves {} in {}; choose a smaller pool or "
        "filter",
        pool_side, filter_side, SizeOf(map().height, map().width), what);
  }
  const size_t padded = RoundUp(filters, kCacheLineFloats);
  if (pooled().size() > kMaxUnits || map().size() / filters * padded > kMaxHiddenUnits) {
    Reject(
        "layer {} would have {} hidden units and {} features, past the limits of {} and {}; use "
        "fewer filters, a larger pool or smaller pictures",
        layer, map().size() / filters * padded, pooled().size(), kMaxHiddenUnits, kMaxUnits);
  }
  if (filter().size() * padded > kMaxFilterWeights) {
    Reject("the filters of layer {} are past the limit of {} weights; use fewer or smaller ones",
           layer, kMaxFilterWeights);
  }
}

Windows::Windows(const ConvShape& shape) : block_starts{0} {
  const ImageShape map = shape.map();
  const size_t pool = shape.pool_side;
  for (size_t top = 0; top < map.height; top += pool) {
    for (size_t left = 0; left < map.width; left += pool) {
      for (size_t y = top; y < std::min(map.height, top + pool); ++y) {
        for (size_t x = left; x < std::min(map.width, left + pool); ++x)
          places.push_back(shape.input.IndexOf(y, x, 0));
      }
      block_starts.push_back(places.size());
    }
  }
  const ImageShape filter = shape.filter();
  taps.resize(filter.size());
  for (size_t y = 0; y < filter.height; ++y) {
    for (size_t x = 0; x < filter.width; ++x) {
      for (size_t channel = 0; channel < filter.channels; ++channel)
        taps[filter.IndexOf(y, x, channel)] = shape.input.IndexOf(y, x, channel);
    }
  }
  run = filter.width * (filter.channels_first ? 1 : filter.channels);
}

}  // namespace rbm
