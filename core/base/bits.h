#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/base/matrix.h"

namespace rbm {

static_assert(std::endian::native == std::endian::little,
              "files and messages are little-endian and are read in place");

inline constexpr size_t kWordBits = 64;
constexpr size_t WordsFor(size_t bits) { return CeilDiv(bits, kWordBits); }

// Rows of packed bits that someone else owns, least significant first. Each row fills whole
// words, and its bits past `cols` are zero. A default view is empty.
template <typename Word>
struct BasicBitsView {
  Word* data = nullptr;
  size_t rows = 0;
  size_t cols = 0;

  bool empty() const { return data == nullptr; }
  size_t words() const { return WordsFor(cols); }
  std::span<Word> row(size_t index) const { return {data + index * words(), words()}; }
  bool Get(size_t r, size_t c) const { return (row(r)[c / kWordBits] >> (c % kWordBits)) & 1; }
  void Set(size_t r, size_t c) const { row(r)[c / kWordBits] |= uint64_t{1} << (c % kWordBits); }
  BasicBitsView Slice(size_t first, size_t count) const {
    return {data + first * words(), count, cols};
  }
  operator BasicBitsView<const Word>() const { return {data, rows, cols}; }
};

using BitsView = BasicBitsView<uint64_t>;
using ConstBitsView = BasicBitsView<const uint64_t>;

// Owns rows of packed bits, zero at first.
class BitMatrix {
 public:
  BitMatrix() = default;
  BitMatrix(size_t rows, size_t cols) : rows_(rows), cols_(cols), words_(rows * WordsFor(cols)) {}
  explicit BitMatrix(ConstBitsView source)
      : rows_(source.rows),
        cols_(source.cols),
        words_(source.data, source.data + source.rows * source.words()) {}

  size_t rows() const { return rows_; }
  size_t cols() const { return cols_; }
  BitsView view() { return {words_.data(), rows_, cols_}; }
  ConstBitsView view() const { return {words_.data(), rows_, cols_}; }

  bool operator==(const BitMatrix&) const = default;

 private:
  size_t rows_ = 0;
  size_t cols_ = 0;
  std::vector<uint64_t> words_;
};

// Calls `visit(column)` for each set bit, in order.
template <typename Visit>
void ForEachOne(std::span<const uint64_t> row, Visit visit) {
  for (size_t w = 0; w < row.size(); ++w) {
    for (uint64_t word = row[w]; word != 0; word &= word - 1) {
      visit(w * kWordBits + std::countr_zero(word));
    }
  }
}

void CopyBits(ConstBitsView from, BitsView to);
BitMatrix Transposed(ConstBitsView bits);

}  // namespace rbm
