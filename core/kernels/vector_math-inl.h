// Vector helpers, compiled once for each instruction set: hence the toggling include guard.
#if defined(RBM_KERNELS_VECTOR_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RBM_KERNELS_VECTOR_MATH_INL_H_
#undef RBM_KERNELS_VECTOR_MATH_INL_H_
#else
#define RBM_KERNELS_VECTOR_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <cstring>

#include "core/base/random.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::RebindToSigned<FloatTag>;
using UintTag = hn::RebindToUnsigned<FloatTag>;
using Floats = hn::Vec<FloatTag>;
using Uints = hn::Vec<UintTag>;

inline constexpr FloatTag kF;
inline constexpr IntTag kI;
inline constexpr UintTag kU;
inline constexpr size_t kLanes = hn::MaxLanes(kF);

HWY_INLINE Floats Splat(float value) { return hn::Set(kF, value); }
HWY_INLINE float SumLanes(Floats v) { return hn::GetLane(hn::SumOfLanes(kF, v)); }

// Loads the `left` floats that remain in a row, or a whole vector if there are more.
HWY_INLINE Floats LoadUpTo(const float* from, size_t left, float fill = 0) {
  if (HWY_LIKELY(left >= kLanes)) return hn::LoadU(kF, from);
#if !HWY_MEM_OPS_MIGHT_FAULT
  const auto wanted = hn::FirstN(kF, left);
  return hn::IfThenElse(wanted, hn::MaskedLoad(wanted, kF, from), Splat(fill));
#else
  HWY_ALIGN float padded[kLanes];
  for (size_t i = 0; i < kLanes; ++i) padded[i] = i < left ? from[i] : fill;
  return hn::Load(kF, padded);
#endif
}

HWY_INLINE void StoreUpTo(Floats v, float* to, size_t left) {
  if (HWY_LIKELY(left >= kLanes)) return hn::StoreU(v, kF, to);
#if !HWY_MEM_OPS_MIGHT_FAULT
  hn::BlendedStore(v, hn::FirstN(kF, left), kF, to);
#else
  HWY_ALIGN float lanes[kLanes];
  hn::Store(v, kF, lanes);
  for (size_t i = 0; i < kLanes; ++i) {
    if (i < left) to[i] = lanes[i];
  }
#endif
}

HWY_INLINE uint64_t MaskBits(hn::Mask<FloatTag> mask) {
  uint8_t bytes[8] = {};
  hn::StoreMaskBits(kF, mask, bytes);
  uint16_t bits = 0;
  std::memcpy(&bits, bytes, sizeof(bits));
  return bits;
}

// The lowest `count` bits, for a count from 1 up.
constexpr uint64_t LowBits(size_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// e^x to a relative 3e-7, with x held to [-60, 60]. There sigmoids have long saturated, and the
// limit keeps their products clear of denormals. Highway's Exp spends twice the operations on a
// range that we never use.
HWY_INLINE Floats ClampedExp(Floats x) {
  x = hn::Min(hn::Max(x, Splat(-60)), Splat(60));
  // Adding 1.5 * 2^23 rounds x / ln 2 to an integer n and leaves n in the low mantissa bits.
  const Floats rounder = Splat(0x1.8p23F);
  const Floats shifted = hn::MulAdd(x, Splat(1.44269504F), rounder);
  const Floats n = hn::Sub(shifted, rounder);
  // ln 2 in two parts, so that the first product is exact without fused multiply-add.
  Floats r = hn::NegMulAdd(n, Splat(0.693359375F), x);
  r = hn::NegMulAdd(n, Splat(-2.12194440e-4F), r);
  Floats series = hn::MulAdd(r, Splat(1.0F / 720), Splat(1.0F / 120));
  series = hn::MulAdd(r, series, Splat(1.0F / 24));
  series = hn::MulAdd(r, series, Splat(1.0F / 6));
  series = hn::MulAdd(r, series, Splat(0.5F));
  series = hn::MulAdd(r, series, Splat(1));
  series = hn::MulAdd(r, series, Splat(1));
  const Uints exponent = hn::ShiftLeft<23>(hn::BitCast(kU, shifted));
  return hn::BitCast(kF, hn::Add(hn::BitCast(kU, series), exponent));
}

// Drawing a state needs no division.
HWY_INLINE Floats OneOverSigmoid(Floats x) { return hn::Add(Splat(1), ClampedExp(hn::Neg(x))); }

// Uniform draws in [0, 1). Each is a hash of the two halves of a row's key and of a column, so
// every instruction set draws the same numbers.
HWY_INLINE Floats Uniforms(Uints key_low, Uints key_high, Uints spread_columns) {
  Uints x = hn::Add(key_low, spread_columns);
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(kU, 0x21f0aaad));
  x = hn::Xor(x, key_high);
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(kU, 0x735a2d97));
  return hn::Mul(hn::ConvertTo(kF, hn::BitCast(kI, hn::ShiftRight<8>(x))), Splat(0x1p-24F));
}

// A column's number is multiplied by this before it is hashed.
inline constexpr uint32_t kColumnSpread = 0x9e3779b9;

// Those of one row, for the columns from `column` on.
HWY_INLINE Floats Uniforms(RandomKey row_key, size_t column) {
  const auto low = static_cast<uint32_t>(row_key.bits());
  return Uniforms(hn::Set(kU, low + static_cast<uint32_t>(column) * kColumnSpread),
                  hn::Set(kU, static_cast<uint32_t>(row_key.bits() >> 32)),
                  hn::Mul(hn::Iota(kU, 0), hn::Set(kU, kColumnSpread)));
}

// Splitting even from odd lanes log2(kLanes) times transposes a square.
HWY_INLINE void TransposeSquare([[maybe_unused]] Floats (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (size_t round = 1; round < kLanes; round *= 2) {
    Floats split[kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      split[i] = hn::ConcatEven(kF, square[2 * i + 1], square[2 * i]);
      split[kLanes / 2 + i] = hn::ConcatOdd(kF, square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) square[i] = split[i];
  }
#endif
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
