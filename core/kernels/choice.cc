// A choice has few units, and its sums run along them. So the lanes of a vector are rows here, and
// the fields are transposed a window of units at a time.
#include "core/kernels/choice.h"

#include <algorithm>
#include <vector>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/choice.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

// So many units of a vector's rows stay in the first-level cache.
constexpr size_t kWindowUnits = 256;

// At most kLanes rows. The lanes beyond them repeat the last.
void ToLanes(ConstMatrixView rows, float* units) {
  for (size_t left = 0; left < rows.cols; left += kLanes) {
    Floats square[kLanes];
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i)
      square[i] = LoadUpTo(&rows.row(std::min(i, rows.rows - 1))[left], rows.cols - left);
    TransposeSquare(square);
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) hn::Store(square[i], kF, units + (left + i) * kLanes);
  }
}

void FromLanes(const float* units, MatrixView rows) {
  for (size_t left = 0; left < rows.cols; left += kLanes) {
    Floats square[kLanes];
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) square[i] = hn::Load(kF, units + (left + i) * kLanes);
    TransposeSquare(square);
    for (size_t i = 0; i < rows.rows; ++i)
      StoreUpTo(square[i], &rows.row(i)[left], rows.cols - left);
  }
}

// Turns the fields into weights, and returns their sum with that of being off.
HWY_INLINE Floats Weigh(const Choice& choice, float* units) {
  Floats largest = Splat(choice.may_be_off ? 0 : kBarredField);
  for (size_t u = 0; u < choice.size; ++u)
    largest = hn::Max(largest, hn::Load(kF, units + u * kLanes));
  Floats sum = Splat(0);
  for (size_t u = 0; u < choice.size; ++u) {
    const Floats gap = hn::Sub(hn::Load(kF, units + u * kLanes), largest);
    const Floats weight = hn::IfThenZeroElse(hn::Lt(gap, Splat(kBarredField / 2)), ClampedExp(gap));
    hn::Store(weight, kF, units + u * kLanes);
    sum = hn::Add(sum, weight);
  }
  return choice.may_be_off ? hn::Add(sum, ClampedExp(hn::Neg(largest))) : sum;
}

// Sets the bit of the unit at which the running sum of the weights passes `goal`, if one does.
HWY_INLINE void SetChosen(const Choice& choice, const float* weights, Floats goal,
                          BitsView states) {
  auto passed = hn::Zero(kI);
  Floats sum = Splat(0);
  for (size_t u = 0; u < choice.size; ++u) {
    sum = hn::Add(sum, hn::Load(kF, weights + u * kLanes));
    passed = hn::Sub(passed, hn::BitCast(kI, hn::VecFromMask(kF, hn::Le(sum, goal))));
  }
  HWY_ALIGN int32_t places[kLanes];
  hn::Store(passed, kI, places);
  const size_t words = states.words();
  for (size_t r = 0; r < states.rows; ++r) {
    const auto place = static_cast<uint32_t>(places[r]);
    const size_t unit = choice.first + std::min(place, choice.size - 1);
    states.data[r * words + unit / kWordBits] |= uint64_t{place < choice.size}
                                                 << (unit % kWordBits);
  }
}

void ClearBits(BitsView states, size_t begin, size_t end) {
  for (size_t at = begin; at < end; at = RoundUp(at + 1, kWordBits)) {
    const uint64_t kept = ~(LowBits(end - at) << (at % kWordBits));
    for (size_t r = 0; r < states.rows; ++r) states.row(r)[at / kWordBits] &= kept;
  }
}

// How many of the first choices adjoin each other and fit a window. At least one does.
size_t CountInWindow(std::span<const Choice> choices) {
  size_t count = 1;
  while (count < choices.size() &&
         choices[count].first == choices[count - 1].first + choices[count - 1].size &&
         choices[count].first + choices[count].size <= choices[0].first + kWindowUnits)
    ++count;
  return count;
}

void ActivateLanes(ConstMatrixView fields, std::span<const Choice> choices,
                   const Activation& outputs, size_t row, float* units) {
  HWY_ALIGN uint32_t key_lows[kLanes] = {};
  HWY_ALIGN uint32_t key_highs[kLanes] = {};
  for (size_t r = 0; r < fields.rows; ++r) {
    const uint64_t key = outputs.key.With(outputs.first_row + row + r).bits();
    key_lows[r] = static_cast<uint32_t>(key);
    key_highs[r] = static_cast<uint32_t>(key >> 32);
  }
  const BitsView states =
      outputs.states.empty() ? BitsView() : outputs.states.Slice(row, fields.rows);
  while (!choices.empty()) {
    const std::span<const Choice> window = choices.first(CountInWindow(choices));
    choices = choices.subspan(window.size());
    const size_t begin = window.front().first;
    const size_t width = window.back().first + window.back().size - begin;
    ToLanes(fields.Columns(begin, width), units);
    ClearBits(states, begin, begin + width);
    for (const Choice& choice : window) {
      float* own = units + (choice.first - begin) * kLanes;
      const Floats sum = Weigh(choice, own);
      if (!states.empty()) {
        const Floats uniform = Uniforms(hn::Load(kU, key_lows), hn::Load(kU, key_highs),
                                        hn::Set(kU, choice.first * kColumnSpread));
        SetChosen(choice, own, hn::Mul(uniform, sum), states);
      }
      for (size_t u = 0; u < choice.size && !outputs.probabilities.empty(); ++u)
        hn::Store(hn::Div(hn::Load(kF, own + u * kLanes), sum), kF, own + u * kLanes);
    }
    if (!outputs.probabilities.empty())
      FromLanes(units, outputs.probabilities.Slice(row, fields.rows).Columns(begin, width));
  }
}

}  // namespace

void ActivateChoices(ConstMatrixView fields, std::span<const Choice> choices,
                     const Activation& outputs, size_t row) {
  size_t widest = kWindowUnits;
  for (const Choice& choice : choices) widest = std::max<size_t>(widest, choice.size);
  thread_local std::vector<float, CacheLineAllocator<float>> units;
  units.resize(std::max(units.size(), RoundUp(widest, kLanes) * kLanes));
  for (size_t top = 0; top < fields.rows; top += kLanes) {
    ActivateLanes(fields.Slice(top, std::min(kLanes, fields.rows - top)), choices, outputs,
                  row + top, units.data());
  }
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(ActivateChoices);

void ActivateChoices(ConstMatrixView fields, std::span<const Choice> choices,
                     const Activation& outputs, size_t row) {
  HWY_DYNAMIC_DISPATCH(ActivateChoices)(fields, choices, outputs, row);
}

}  // namespace rbm
#endif
