// A panel is covered by strips, whose running sums stay in registers. Compiled once for each
// instruction set: hence the toggling include guard.
#if defined(RBM_KERNELS_STRIP_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RBM_KERNELS_STRIP_INL_H_
#undef RBM_KERNELS_STRIP_INL_H_
#else
#define RBM_KERNELS_STRIP_INL_H_
#endif

#include <algorithm>

#include "core/kernels/panel.h"
#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {

inline constexpr size_t kStripVectors = std::min<size_t>(8, kPanelColumns / kLanes);

struct Strip {
  const float* weights;
  size_t stride;
  size_t inputs;
  const float* bias;
  float* sums;

  // The hardware does not prefetch across weight rows. Fetches `count` of them, short of `end`.
  template <size_t kVectors>
  HWY_INLINE void Prefetch(size_t first, size_t count, size_t end) const {
    for (size_t input = first; input < std::min({first + count, end, inputs}); ++input) {
      for (size_t f = 0; f < kVectors * kLanes; f += kCacheLineFloats)
        __builtin_prefetch(weights + input * stride + f, 0, 2);
    }
  }
};

// The products sum a tile of inputs from zero and then add it, which rounds far less than one long
// sum.
template <size_t kVectors, typename Tag = FloatTag>
struct Sums {
  using Lane = hn::TFromD<Tag>;
  static constexpr Tag kTag{};
  static constexpr size_t kWidth = hn::MaxLanes(kTag);

  hn::Vec<Tag> vectors[kVectors];

  HWY_INLINE Sums() {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) vectors[v] = hn::Zero(kTag);
  }
  HWY_INLINE explicit Sums(const Lane* from) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) vectors[v] = hn::Load(kTag, from + v * kWidth);
  }
  HWY_INLINE void Add(const Lane* from) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      vectors[v] = hn::Add(vectors[v], hn::Load(kTag, from + v * kWidth));
    }
  }
  HWY_INLINE void AddTimes(const float* from, float factor) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      vectors[v] = hn::MulAdd(hn::Load(kF, from + v * kLanes), Splat(factor), vectors[v]);
    }
  }
  HWY_INLINE void Store(Lane* to) const {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) hn::Store(vectors[v], kTag, to + v * kWidth);
  }
};

// Covers `vectors` with strips of `kVectors`, and the rest with narrower ones.
template <size_t kVectors, typename Input>
void SumStrips(const Input& input, Strip strip, size_t vectors) {
  for (; vectors >= kVectors; vectors -= kVectors) {
    input.template Sum<kVectors>(strip);
    strip.weights += kVectors * kLanes;
    strip.bias += kVectors * kLanes;
    strip.sums += kVectors * kLanes;
  }
  if constexpr (kVectors > 1) SumStrips<kVectors / 2>(input, strip, vectors);
}

template <size_t kVectors, typename Input>
void SumPanel(const Input& input, const Matrix& weights, size_t column, const float* bias,
              float* sums) {
  const Strip strip{&weights.row(0)[column], weights.stride(), weights.rows(), bias, sums};
  SumStrips<kVectors>(input, strip,
                      CeilDiv(std::min(kPanelColumns, weights.cols() - column), kLanes));
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
