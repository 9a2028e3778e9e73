#pragma once

#include <concepts>
#include <functional>

#include "core/base/bits.h"
#include "core/base/matrix.h"

namespace rbm {

inline constexpr size_t kMaxColumns = size_t{1} << 20;

// A borrowed batch of unit values: packed bits, or floats. NaN is a missing value. A default view
// is empty.
template <typename Word, typename Float>
class BasicRowsView {
 public:
  BasicRowsView() = default;
  template <typename Other>
  requires std::convertible_to<Other*, Word*> BasicRowsView(BasicBitsView<Other> bits)
      : bits_(bits), packed_(true) {}
  template <typename Other>
  requires std::convertible_to<Other*, Float*> BasicRowsView(BasicMatrixView<Other> floats)
      : floats_(floats) {}
  template <typename OtherWord, typename OtherFloat>
  requires std::convertible_to<OtherWord*, Word*> BasicRowsView(
      BasicRowsView<OtherWord, OtherFloat> other)
      : bits_(other.bits()), floats_(other.floats()), packed_(other.packed()) {}

  bool empty() const { return rows() == 0; }
  bool packed() const { return packed_; }
  BasicBitsView<Word> bits() const { return bits_; }
  BasicMatrixView<Float> floats() const { return floats_; }
  size_t rows() const { return packed_ ? bits_.rows : floats_.rows; }
  size_t cols() const { return packed_ ? bits_.cols : floats_.cols; }

  float At(size_t r, size_t c) const {
    return packed_ ? static_cast<float>(bits_.Get(r, c)) : floats_.row(r)[c];
  }
  BasicRowsView Slice(size_t first, size_t count) const {
    if (packed_) return bits_.Slice(first, count);
    return floats_.Slice(first, count);
  }

 private:
  BasicBitsView<Word> bits_;
  BasicMatrixView<Float> floats_;
  bool packed_ = false;
};

using RowsView = BasicRowsView<const uint64_t, const float>;
using StatesView = BasicRowsView<uint64_t, float>;

// Owns a batch of unit values, zero at first.
class States {
 public:
  States() = default;
  States(size_t rows, size_t cols, bool packed)
      : bits_(packed ? rows : 0, cols), floats_(packed ? 0 : rows, cols), packed_(packed) {}
  explicit States(RowsView source);

  size_t rows() const { return view().rows(); }
  size_t cols() const { return bits_.cols(); }
  StatesView view() { return packed_ ? StatesView(bits_.view()) : StatesView(floats_.view()); }
  RowsView view() const { return packed_ ? RowsView(bits_.view()) : RowsView(floats_.view()); }

  bool operator==(const States&) const = default;

 private:
  BitMatrix bits_;
  Matrix floats_;
  bool packed_ = false;
};

// Between either forms. A bit is set for a float of 1.
void CopyRows(RowsView from, StatesView to);
Matrix ToMatrix(RowsView rows);

States PickRows(RowsView rows, std::span<const size_t> places);
// `count` rows, picked at even intervals. Rows repeat if there are fewer.
States SpreadRows(RowsView rows, size_t count);

// Chances that are meant to sum to 1 may miss it by this much, even as 16-bit floats.
inline constexpr double kRoundingOfChances = 0.01;

// Whether any value is missing.
bool HasHoles(RowsView rows);
std::vector<size_t> RowsWithHoles(RowsView rows);

// Borrowed rows that list only some of their cells. A default view is empty.
struct SparseView {
  size_t cols = 0;
  // Row r has the entries from offsets[r] up to offsets[r + 1].
  std::span<const uint32_t> offsets{};
  std::span<const uint32_t> indices{};
  // Empty if all are 1.
  std::span<const float> values{};

  bool empty() const { return offsets.empty(); }
  size_t rows() const { return empty() ? 0 : offsets.size() - 1; }
  SparseView Slice(size_t first, size_t count) const {
    return {cols, offsets.subspan(first, count + 1), indices, values};
  }

  // Calls `visit(row, column, value)` for each entry, in order.
  template <typename Visit>
  void ForEach(Visit visit) const {
    for (size_t r = 0; r < rows(); ++r) {
      for (size_t e = offsets[r]; e < offsets[r + 1]; ++e) {
        visit(r, size_t{indices[e]}, values.empty() ? 1.0F : values[e]);
      }
    }
  }
};

// `absent` stands in the cells that are not listed.
States Densify(const SparseView& sparse, float absent);

// Rows that can be read in any order, a few at a time. What `read` returns is valid until its next
// call.
struct RowSource {
  size_t rows;
  std::function<RowsView(size_t first, size_t count)> read;
};

// How many rows of `width` floats to handle at a time: enough to keep threads busy, few enough
// that scratch memory stays near 4 MB and a cancellation is seen soon.
constexpr size_t RowsPerBlock(size_t width) {
  return std::clamp<size_t>((size_t{1} << 20) / std::max<size_t>(width, 1), 16, 1024);
}

// Calls `visit(first, count)` for consecutive blocks that cover `total` rows.
template <typename Visit>
void ForEachBlock(size_t total, size_t block, Visit visit) {
  for (size_t first = 0; first < total; first += block) {
    visit(first, std::min(block, total - first));
  }
}

}  // namespace rbm
