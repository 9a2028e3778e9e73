#include "core/base/bits.h"

#include <algorithm>
#include <array>

namespace rbm {
namespace {

using Square = std::array<uint64_t, kWordBits>;

// Swaps the off-diagonal blocks of side `kSide`, then those of every smaller side.
template <size_t kSide>
void SwapBlocks(Square& square, uint64_t low_blocks) {
  for (size_t top = 0; top < kWordBits; top += 2 * kSide) {
    for (size_t r = top; r < top + kSide; ++r) {
      const uint64_t differing = ((square[r] >> kSide) ^ square[r + kSide]) & low_blocks;
      square[r] ^= differing << kSide;
      square[r + kSide] ^= differing;
    }
  }
  if constexpr (kSide > 1) SwapBlocks<kSide / 2>(square, low_blocks ^ (low_blocks << (kSide / 2)));
}

}  // namespace

void CopyBits(ConstBitsView from, BitsView to) {
  std::copy_n(from.data, from.rows * from.words(), to.data);
}

BitMatrix Transposed(ConstBitsView bits) {
  BitMatrix result(bits.cols, bits.rows);
  const BitsView out = result.view();
  for (size_t top = 0; top < bits.rows; top += kWordBits) {
    const size_t height = std::min(kWordBits, bits.rows - top);
    for (size_t left = 0; left < bits.cols; left += kWordBits) {
      Square square{};
      for (size_t r = 0; r < height; ++r) square[r] = bits.row(top + r)[left / kWordBits];
      SwapBlocks<kWordBits / 2>(square, 0xffffffff);
      const size_t width = std::min(kWordBits, bits.cols - left);
      for (size_t c = 0; c < width; ++c) out.row(left + c)[top / kWordBits] = square[c];
    }
  }
  return result;
}

}  // namespace rbm
