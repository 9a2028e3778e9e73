#include "core/kernels/activation.h"

#include <algorithm>
#include <cmath>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/activation.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

// One row's share of an Activation, from the tile's first column on.
struct RowOutputs {
  float* probabilities;
  uint64_t* states;
  RandomKey key;
  float beta;
  const float* base;
};

// Handles up to 64 units and returns their states. Inlined twice, so that whole words run
// without tail checks.
template <bool kProbabilities, bool kStates, bool kTempered>
HWY_INLINE uint64_t ActivateWord(const float* fields, size_t begin, size_t count, size_t column,
                                 const RowOutputs& out) {
  uint64_t word = 0;
#pragma GCC unroll 8
  for (size_t i = 0; i < count; i += kLanes) {
    const size_t at = begin + i;
    Floats field = LoadUpTo(fields + at, count - i);
    if constexpr (kTempered) {
      const Floats base = out.base != nullptr ? LoadUpTo(out.base + at, count - i) : Splat(0);
      field = hn::MulAdd(Splat(out.beta), hn::Sub(field, base), base);
    }
    const Floats inverse = OneOverSigmoid(field);
    if constexpr (kProbabilities) {
      StoreUpTo(hn::Div(Splat(1), inverse), out.probabilities + at, count - i);
    }
    if constexpr (kStates) {
      word |= MaskBits(hn::Lt(hn::Mul(Uniforms(out.key, column + at), inverse), Splat(1))) << i;
    }
  }
  return word & LowBits(count);
}

template <bool kProbabilities, bool kStates, bool kTempered>
void ActivateRows(ConstMatrixView fields, const Activation& outputs, size_t row, size_t column) {
  for (size_t r = 0; r < fields.rows; ++r) {
    const RowOutputs out{
        kProbabilities ? &outputs.probabilities.row(row + r)[column] : nullptr,
        kStates ? &outputs.states.row(row + r)[column / kWordBits] : nullptr,
        outputs.key.With(outputs.first_row + row + r),
        kTempered ? outputs.betas[row + r] : 1,
        outputs.base.empty() ? nullptr : &outputs.base[column],
    };
    const float* values = fields.row(r).data();
    for (size_t begin = 0; begin < fields.cols; begin += kWordBits) {
      const size_t left = fields.cols - begin;
      const uint64_t word =
          left >= kWordBits
              ? ActivateWord<kProbabilities, kStates, kTempered>(values, begin, 64, column, out)
              : ActivateWord<kProbabilities, kStates, kTempered>(values, begin, left, column, out);
      if constexpr (kStates) out.states[begin / kWordBits] = word;
    }
  }
}

template <bool kProbabilities, bool kStates>
void ActivateRows(ConstMatrixView fields, const Activation& outputs, size_t row, size_t column) {
  if (outputs.betas.empty()) {
    ActivateRows<kProbabilities, kStates, false>(fields, outputs, row, column);
  } else {
    ActivateRows<kProbabilities, kStates, true>(fields, outputs, row, column);
  }
}

// softplus(x) = max(x, 0) + log(1 + e^-|x|). The second terms are multiplied before the logarithm
// is taken. Each is at most 2, so 512 of them fit a double, and a lane's share fits a float.
template <typename Load>
HWY_INLINE double SumOfSoftplus(size_t size, Load load) {
  constexpr size_t kRun = 32 * kLanes;
  double sum = 0;
  for (size_t begin = 0; begin < size; begin += kRun) {
    const size_t end = std::min(size, begin + kRun);
    Floats linear = Splat(0);
    Floats product = Splat(1);
    for (size_t i = begin; i < end; i += kLanes) {
      const Floats x = load(i, end - i);
      const Floats decay = ClampedExp(hn::Neg(hn::Abs(x)));
      linear = hn::Add(linear, hn::Max(x, Splat(0)));
      product = hn::MulAdd(
          product, hn::IfThenElseZero(hn::FirstN(kF, std::min(end - i, kLanes)), decay), product);
    }
    HWY_ALIGN float linears[kLanes];
    HWY_ALIGN float products[kLanes];
    hn::Store(linear, kF, linears);
    hn::Store(product, kF, products);
    double whole_product = 1;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      sum += linears[lane];
      whole_product *= products[lane];
    }
    sum += std::log(whole_product);
  }
  return sum;
}

}  // namespace

void Activate(ConstMatrixView fields, const Activation& outputs, size_t row, size_t column) {
  if (!outputs.fields.empty()) {
    for (size_t r = 0; r < fields.rows; ++r) {
      const float* from = fields.row(r).data();
      float* to = &outputs.fields.row(row + r)[column];
      for (size_t c = 0; c < fields.cols; c += kLanes) {
        StoreUpTo(LoadUpTo(from + c, fields.cols - c), to + c, fields.cols - c);
      }
    }
  }
  if (outputs.states.empty()) {
    if (!outputs.probabilities.empty()) ActivateRows<true, false>(fields, outputs, row, column);
  } else if (outputs.probabilities.empty()) {
    ActivateRows<false, true>(fields, outputs, row, column);
  } else {
    ActivateRows<true, true>(fields, outputs, row, column);
  }
}

double SoftplusSum(std::span<const float> fields, float beta) {
  return SumOfSoftplus(fields.size(), [=](size_t i, size_t left) HWY_ATTR {
    return hn::Mul(LoadUpTo(&fields[i], left), Splat(beta));
  });
}

double ShiftedSoftplusSum(std::span<const float> fields, float factor,
                          std::span<const float> shift) {
  return SumOfSoftplus(fields.size(), [=](size_t i, size_t left) HWY_ATTR {
    return hn::MulAdd(LoadUpTo(&shift[i], left), Splat(factor), LoadUpTo(&fields[i], left));
  });
}

void DrawBits(std::span<const float> values, RandomKey key, std::span<uint64_t> bits) {
  for (size_t begin = 0; begin < values.size(); begin += kWordBits) {
    const size_t end = std::min(values.size(), begin + kWordBits);
    uint64_t word = 0;
    for (size_t i = begin; i < end; i += kLanes) {
      word |= MaskBits(hn::Lt(Uniforms(key, i), LoadUpTo(&values[i], end - i))) << (i - begin);
    }
    bits[begin / kWordBits] = word;
  }
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(Activate);
HWY_EXPORT(SoftplusSum);
HWY_EXPORT(ShiftedSoftplusSum);
HWY_EXPORT(DrawBits);

void Activate(ConstMatrixView fields, const Activation& outputs, size_t row, size_t column) {
  HWY_DYNAMIC_DISPATCH(Activate)(fields, outputs, row, column);
}

double SoftplusSum(std::span<const float> fields, float beta) {
  return HWY_DYNAMIC_DISPATCH(SoftplusSum)(fields, beta);
}

double ShiftedSoftplusSum(std::span<const float> fields, float factor,
                          std::span<const float> shift) {
  return HWY_DYNAMIC_DISPATCH(ShiftedSoftplusSum)(fields, factor, shift);
}

void DrawBits(std::span<const float> values, RandomKey key, std::span<uint64_t> bits) {
  HWY_DYNAMIC_DISPATCH(DrawBits)(values, key, bits);
}

}  // namespace rbm
#endif
