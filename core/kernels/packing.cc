#include "core/kernels/packing.h"

#include <algorithm>
#include <atomic>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/packing.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

HWY_INLINE hn::Mask<FloatTag> MaskAt(std::span<const uint64_t> bits, size_t column) {
  const uint64_t word = bits[column / kWordBits] >> (column % kWordBits);
  return hn::LoadMaskBits(kF, reinterpret_cast<const uint8_t*>(&word));
}

// `strays` gains the lanes that held neither 0 nor `one`.
HWY_INLINE uint64_t PackWord(const float* values, size_t count, float one,
                             hn::Mask<FloatTag>& strays) {
  uint64_t word = 0;
#pragma GCC unroll 8
  for (size_t c = 0; c < count; c += kLanes) {
    const Floats value = LoadUpTo(values + c, count - c);
    const auto is_one = hn::Eq(value, Splat(one));
    word |= MaskBits(is_one) << c;
    strays = hn::Or(strays, hn::Not(hn::Or(is_one, hn::Eq(value, Splat(0)))));
  }
  return word;
}

}  // namespace

bool PackBits(const ConstMatrixView values, float one, const BitsView bits) {
  for (size_t r = 0; r < values.rows; ++r) {
    const float* row = values.row(r).data();
    uint64_t* word = bits.row(r).data();
    auto strays = hn::FirstN(kF, 0);
    size_t c = 0;
    for (; c + kWordBits <= values.cols; c += kWordBits)
      *word++ = PackWord(row + c, kWordBits, one, strays);
    if (c < values.cols) *word = PackWord(row + c, values.cols - c, one, strays);
    if (!hn::AllFalse(kF, strays)) return false;
  }
  return true;
}

void UnpackBits(ConstBitsView bits, float one, MatrixView values) {
  for (size_t r = 0; r < bits.rows; ++r) {
    for (size_t c = 0; c < bits.cols; c += kLanes) {
      const Floats value = hn::IfThenElseZero(MaskAt(bits.row(r), c), Splat(one));
      StoreUpTo(value, &values.row(r)[c], bits.cols - c);
    }
  }
}

size_t FindOutside(std::span<const float> values, float low, float high) {
  for (size_t i = 0; i < values.size(); i += kLanes) {
    const Floats value = LoadUpTo(&values[i], values.size() - i, low);
    const auto inside = hn::And(hn::Ge(value, Splat(low)), hn::Le(value, Splat(high)));
    if (!hn::AllTrue(kF, inside)) return i + hn::FindFirstTrue(kF, hn::Not(inside));
  }
  return values.size();
}

size_t CountOnes(std::span<const uint64_t> words) {
  size_t ones = 0;
  for (const uint64_t word : words) ones += __builtin_popcountll(word);
  return ones;
}

void AddColumnSums(ConstBitsView bits, float factor, std::span<float> sums) {
  for (size_t c = 0; c < bits.cols; c += kLanes) {
    Floats ones = Splat(0);
    for (size_t r = 0; r < bits.rows; ++r) {
      ones = hn::Add(ones, hn::IfThenElseZero(MaskAt(bits.row(r), c), Splat(1)));
    }
    const size_t left = bits.cols - c;
    StoreUpTo(hn::MulAdd(ones, Splat(factor), LoadUpTo(&sums[c], left)), &sums[c], left);
  }
}

double SumWhereSet(std::span<const uint64_t> bits, std::span<const float> values) {
  constexpr size_t kRun = 32 * kLanes;  // Short runs keep float rounding small in wide rows.
  double sum = 0;
  for (size_t begin = 0; begin < values.size(); begin += kRun) {
    const size_t end = std::min(values.size(), begin + kRun);
    Floats run = Splat(0);
    for (size_t c = begin; c < end; c += kLanes) {
      run = hn::Add(run, hn::IfThenElseZero(MaskAt(bits, c), LoadUpTo(&values[c], end - c)));
    }
    sum += SumLanes(run);
  }
  return sum;
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(PackBits);
HWY_EXPORT(UnpackBits);
HWY_EXPORT(FindOutside);
HWY_EXPORT(CountOnes);
HWY_EXPORT(AddColumnSums);
HWY_EXPORT(SumWhereSet);

bool PackBits(ConstMatrixView values, float one, BitsView bits, const Execution& execution) {
  constexpr size_t kTaskRows = 16;
  std::atomic<bool> packed = true;
  execution.ParallelFor(
      CeilDiv(values.rows, kTaskRows), 2 * values.rows * values.cols, [&](size_t task) {
        const size_t first = task * kTaskRows;
        const size_t count = std::min(kTaskRows, values.rows - first);
        if (packed && !HWY_DYNAMIC_DISPATCH(PackBits)(values.Slice(first, count), one,
                                                      bits.Slice(first, count)))
          packed = false;
      });
  return packed;
}

void UnpackBits(ConstBitsView bits, float one, MatrixView values) {
  HWY_DYNAMIC_DISPATCH(UnpackBits)(bits, one, values);
}

std::optional<size_t> FindOutside(std::span<const float> values, float low, float high) {
  const size_t index = HWY_DYNAMIC_DISPATCH(FindOutside)(values, low, high);
  return index < values.size() ? std::optional(index) : std::nullopt;
}

size_t CountOnes(std::span<const uint64_t> words) { return HWY_DYNAMIC_DISPATCH(CountOnes)(words); }

void AddColumnSums(ConstBitsView bits, float factor, std::span<float> sums) {
  HWY_DYNAMIC_DISPATCH(AddColumnSums)(bits, factor, sums);
}

double SumWhereSet(std::span<const uint64_t> bits, std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(SumWhereSet)(bits, values);
}

}  // namespace rbm
#endif
