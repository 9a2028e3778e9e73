#pragma once

#include "core/base/bits.h"
#include "core/base/matrix.h"

namespace rbm {

inline constexpr size_t kMaxColumns = size_t{1} << 20;

// A borrowed batch of unit values: packed bits, or floats.
class RowsView {
 public:
  RowsView() = default;
  RowsView(ConstBitsView bits) : bits_(bits), packed_(true) {}
  RowsView(BitsView bits) : bits_(bits), packed_(true) {}
  RowsView(ConstMatrixView floats) : floats_(floats) {}
  RowsView(MatrixView floats) : floats_(floats) {}

  bool packed() const { return packed_; }
  ConstBitsView bits() const { return bits_; }
  ConstMatrixView floats() const { return floats_; }
  size_t rows() const { return packed_ ? bits_.rows : floats_.rows; }
  size_t cols() const { return packed_ ? bits_.cols : floats_.cols; }

  float At(size_t r, size_t c) const {
    return packed_ ? static_cast<float>(bits_.Get(r, c)) : floats_.row(r)[c];
  }
  RowsView Slice(size_t first, size_t count) const {
    return packed_ ? RowsView(bits_.Slice(first, count)) : RowsView(floats_.Slice(first, count));
  }

 private:
  ConstBitsView bits_;
  ConstMatrixView floats_;
  bool packed_ = false;
};

// How many rows of `width` floats to handle at a time: enough to keep threads busy, few enough
// that scratch memory stays near 4 MB and a cancellation is seen soon.
constexpr size_t RowsPerBlock(size_t width) {
  return std::clamp<size_t>((size_t{1} << 20) / std::max<size_t>(width, 1), 16, 1024);
}

// Calls `visit(first, count)` for consecutive blocks that cover `total` rows.
template <typename Visit>
void ForEachBlock(size_t total, size_t block, Visit visit) {
  for (size_t first = 0; first < total; first += block)
    visit(first, std::min(block, total - first));
}

}  // namespace rbm
