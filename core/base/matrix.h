#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace rbm {

constexpr size_t CeilDiv(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t RoundUp(size_t value, size_t unit) { return CeilDiv(value, unit) * unit; }

inline constexpr size_t kCacheLineBytes = 64;
inline constexpr size_t kCacheLineFloats = kCacheLineBytes / sizeof(float);

// Row-major floats that someone else owns. A default view is empty.
template <typename Float>
struct BasicMatrixView {
  Float* data = nullptr;
  size_t rows = 0;
  size_t cols = 0;
  size_t stride = 0;

  bool empty() const { return data == nullptr; }
  std::span<Float> row(size_t index) const { return {data + index * stride, cols}; }
  BasicMatrixView Slice(size_t first, size_t count) const {
    return {data + first * stride, count, cols, stride};
  }
  BasicMatrixView Columns(size_t first, size_t count) const {
    return {data + first, rows, count, stride};
  }
  operator BasicMatrixView<const Float>() const { return {data, rows, cols, stride}; }
};

using MatrixView = BasicMatrixView<float>;
using ConstMatrixView = BasicMatrixView<const float>;

// On a cache line, and if it is large in huge pages, which spare scattered reads most of their page
// walks.
void* AllocateAligned(size_t bytes);

template <typename T>
struct CacheLineAllocator {
  using value_type = T;

  CacheLineAllocator() = default;
  template <typename Other>
  CacheLineAllocator(const CacheLineAllocator<Other>& /*other*/) {}

  // NOLINTBEGIN(readability-identifier-naming): the standard fixes these names.
  T* allocate(size_t count) { return static_cast<T*>(AllocateAligned(count * sizeof(T))); }
  void deallocate(T* pointer, size_t /*count*/) {
    ::operator delete (pointer, std::align_val_t{kCacheLineBytes});
  }
  // NOLINTEND(readability-identifier-naming)
  bool operator==(const CacheLineAllocator&) const = default;
};

// Owns row-major floats, zero at first. Each row starts on a cache line and is padded with zeros
// to the next, so kernels load whole vectors without a tail case.
class Matrix {
 public:
  Matrix() = default;
  Matrix(size_t rows, size_t cols)
      : rows_(rows), cols_(cols), stride_(StrideFor(cols)), values_(rows * stride_) {}
  explicit Matrix(ConstMatrixView source) : Matrix(source.rows, source.cols) {
    for (size_t r = 0; r < rows_; ++r) std::ranges::copy(source.row(r), row(r).begin());
  }

  size_t rows() const { return rows_; }
  size_t cols() const { return cols_; }
  size_t stride() const { return stride_; }

  MatrixView view() { return {values_.data(), rows_, cols_, stride_}; }
  ConstMatrixView view() const { return {values_.data(), rows_, cols_, stride_}; }
  std::span<float> row(size_t index) { return view().row(index); }
  std::span<const float> row(size_t index) const { return view().row(index); }
  float& operator()(size_t r, size_t c) { return values_[r * stride_ + c]; }
  float operator()(size_t r, size_t c) const { return values_[r * stride_ + c]; }

  bool operator==(const Matrix&) const = default;

  // Kernels walk down narrow panels of columns. With an odd number of cache lines a row, a panel
  // spreads over all cache sets instead of evicting itself from a few.
  static size_t StrideFor(size_t cols) {
    const size_t lines = CeilDiv(cols, kCacheLineFloats);
    return (lines < 8 ? lines : lines | 1) * kCacheLineFloats;
  }

 private:
  size_t rows_ = 0;
  size_t cols_ = 0;
  size_t stride_ = 0;
  std::vector<float, CacheLineAllocator<float>> values_;
};

// Row after row, as files hold them.
std::string UnpaddedBytes(const Matrix& matrix);

}  // namespace rbm
