#include "core/kinds/conv/kernels.h"

#include <cmath>

#include "core/base/bits.h"
#include "core/kernels/choice.h"
#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kinds/conv/kernels.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

// A tile of sums and one row of factors fill the registers.
constexpr size_t kTileRows = kLanes == 16 ? 8 : 6;
constexpr size_t kTileVectors = kLanes == 16 ? 3 : 2;

struct WindowSums {
  template <size_t kRows, size_t kVectors>
  HWY_INLINE void Tile(size_t row, size_t column) const {
    const float* windows[kRows];
    Floats tile[kRows][kVectors];
#pragma GCC unroll 8
    for (size_t r = 0; r < kRows; ++r) {
      windows[r] = values + starts[row + r];
#pragma GCC unroll 3
      for (size_t v = 0; v < kVectors; ++v) tile[r][v] = hn::Zero(kF);
    }
    const float* factor = factors.data + column;
    for (const size_t step : steps) {
      Floats loaded[kVectors];
#pragma GCC unroll 3
      for (size_t v = 0; v < kVectors; ++v) loaded[v] = hn::Load(kF, factor + v * kLanes);
      factor += factors.stride;
#pragma GCC unroll 8
      for (size_t r = 0; r < kRows; ++r) {
        const Floats value = Splat(windows[r][step]);
#pragma GCC unroll 3
        for (size_t v = 0; v < kVectors; ++v) tile[r][v] = hn::MulAdd(value, loaded[v], tile[r][v]);
      }
    }
#pragma GCC unroll 8
    for (size_t r = 0; r < kRows; ++r) {
#pragma GCC unroll 3
      for (size_t v = 0; v < kVectors; ++v) {
        float* out = sums.data + (row + r) * sums.stride + column + v * kLanes;
        hn::Store(adds ? hn::Add(tile[r][v], hn::Load(kF, out)) : tile[r][v], kF, out);
      }
    }
  }

  template <size_t kRows, size_t kVectors>
  void Strip(size_t row, size_t column) const {
    for (; row + kRows <= starts.size(); row += kRows) Tile<kRows, kVectors>(row, column);
    if constexpr (kRows > 1) Strip<kRows / 2, kVectors>(row, column);
  }

  template <size_t kVectors>
  void From(size_t column) const {
    // Two strips of two vectors are quicker than one of three and one of one.
    for (size_t left = CeilDiv(sums.cols - std::min(sums.cols, column), kLanes);
         left >= kVectors && (kVectors != 3 || left != 4); left -= kVectors) {
      Strip<kTileRows, kVectors>(0, column);
      column += kVectors * kLanes;
    }
    if constexpr (kVectors > 1) From<kVectors - 1>(column);
  }

  const float* values;
  std::span<const uint32_t> starts;
  std::span<const uint32_t> steps;
  ConstMatrixView factors;
  bool adds;
  MatrixView sums;
};

// Adds up the logarithms of numbers from 1 up, with one logarithm for many of them.
class LogOfProducts {
 public:
  explicit LogOfProducts(size_t largest)
      : batch_(static_cast<size_t>(100 / std::log2(largest + 1.0))) {}

  // Takes factor * exp(exponent).
  HWY_INLINE void Multiply(Floats factor, Floats exponent) {
    product_ = hn::Mul(product_, factor);
    exponents_ = hn::Add(exponents_, exponent);
    if (++count_ == batch_) Flush();
  }

  double Flush() {
    HWY_ALIGN float lanes[kLanes];
    hn::Store(product_, kF, lanes);
    // A double holds the product of eight floats.
    for (size_t first = 0; first < kLanes; first += 8) {
      double product = 1;
      for (size_t i = first; i < std::min(kLanes, first + 8); ++i) product *= lanes[i];
      sum_ += std::log(product);
    }
    sum_ += SumLanes(exponents_);
    product_ = Splat(1);
    exponents_ = hn::Zero(kF);
    count_ = 0;
    return sum_;
  }

 private:
  Floats product_ = Splat(1);
  Floats exponents_ = hn::Zero(kF);
  size_t batch_;
  size_t count_ = 0;
  double sum_ = 0;
};

}  // namespace

void SumWindows(const float* values, std::span<const uint32_t> starts,
                std::span<const uint32_t> steps, const Matrix& factors, bool adds, Matrix& sums) {
  WindowSums{values, starts, steps, factors.view(), adds, sums.view()}.From<kTileVectors>(0);
}

void Pool(const Matrix& inputs, std::span<const float> bias, const Windows& windows,
          const Pooling& outputs) {
  const size_t filters = bias.size();
  const size_t stride = inputs.stride();
  // It holds each unit's exponential until the block's sum is known.
  Matrix* const hidden = outputs.means != nullptr ? outputs.means : outputs.states;
  const Floats beta = Splat(outputs.beta);
  const Floats zero = hn::Zero(kF);
  const bool is_given = !outputs.given.empty();
  LogOfProducts normalizer(windows.block_starts[1] + 1);
  for (size_t block = 0; block < windows.blocks(); ++block) {
    const size_t begin = windows.block_starts[block] * stride;
    const size_t end = windows.block_starts[block + 1] * stride;
    for (size_t k = 0; k < filters; k += kLanes) {
      const float* in = inputs.view().data + k;
      float* out = hidden != nullptr ? hidden->view().data + k : nullptr;
      const size_t unit = block * filters + k;
      // Lanes past the last filter are never on.
      const Floats own = LoadUpTo(&bias[k], filters - k, kBarredField);
      Floats largest = hn::Load(kF, in + begin);
      for (size_t at = begin + stride; at < end; at += stride)
        largest = hn::Max(largest, hn::Load(kF, in + at));
      // Fields are measured from the largest, where the state with no unit on has the field 0.
      Floats top = hn::MulAdd(beta, largest, own);
      if (!is_given) top = hn::Max(top, zero);
      const Floats shift = hn::Sub(own, top);
      Floats on = zero;
      for (size_t at = begin; at < end; at += stride) {
        const Floats weight = ClampedExp(hn::MulAdd(beta, hn::Load(kF, in + at), shift));
        if (out != nullptr) hn::Store(weight, kF, out + at);
        on = hn::Add(on, weight);
      }
      const Floats off = ClampedExp(hn::Neg(top));
      const Floats total = hn::Add(on, off);
      if (outputs.log_normalizer != nullptr) normalizer.Multiply(total, top);
      const Floats share = is_given ? hn::Div(LoadUpTo(&outputs.given[unit], filters - k), on)
                                    : hn::Div(Splat(1), total);
      if (!outputs.pooled.empty())
        StoreUpTo(hn::Min(hn::Mul(on, share), Splat(1)), &outputs.pooled[unit], filters - k);
      if (outputs.states != nullptr) {
        float* states = outputs.states->view().data + k;
        Floats left = hn::MulSub(Uniforms(outputs.key, unit), total, off);
        for (size_t at = begin; at < end; at += stride) {
          const auto reached = hn::Ge(left, zero);
          left = hn::Sub(left, hn::Load(kF, out + at));
          hn::Store(hn::IfThenElseZero(hn::And(reached, hn::Lt(left, zero)), Splat(1)), kF,
                    states + at);
        }
      }
      for (size_t at = begin; at < end && outputs.means != nullptr; at += stride)
        hn::Store(hn::Mul(hn::Load(kF, out + at), share), kF, out + at);
    }
  }
  if (outputs.log_normalizer != nullptr) *outputs.log_normalizer = normalizer.Flush();
}

void SpreadWindows(const Matrix& hidden, const Matrix& stamps, const Windows& windows,
                   float* fields) {
  // Far below what a float sum of the others could show.
  const Floats negligible = Splat(1e-10F);
  const size_t run = windows.run;
  const size_t padded_run = RoundUp(run, kCacheLineFloats);
  std::vector<std::pair<const float*, float>> active(hidden.stride());
  for (size_t place = 0; place < hidden.rows(); ++place) {
    const float* values = hidden.row(place).data();
    size_t count = 0;
    for (size_t k = 0; k < hidden.cols(); k += kWordBits) {
      uint64_t word = 0;
      for (size_t lane = 0; lane < std::min(kWordBits, hidden.cols() - k); lane += kLanes)
        word |= MaskBits(hn::Gt(hn::Load(kF, values + k + lane), negligible)) << lane;
      ForEachOne(std::span(&word, 1), [&](size_t lane) {
        active[count++] = {stamps.row(k + lane).data(), values[k + lane]};
      });
    }
    for (size_t tap = 0, at = 0; tap < windows.taps.size() && count != 0;
         tap += run, at += padded_run) {
      float* out = fields + windows.places[place] + windows.taps[tap];
      for (size_t i = 0; i < run; i += kLanes) {
        Floats sum = hn::Zero(kF);
        for (const auto& [stamp, value] : std::span(active).first(count))
          sum = hn::MulAdd(Splat(value), hn::Load(kF, stamp + at + i), sum);
        hn::StoreU(hn::Add(sum, hn::LoadU(kF, out + i)), kF, out + i);
      }
    }
  }
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(SumWindows);
HWY_EXPORT(Pool);
HWY_EXPORT(SpreadWindows);

void SumWindows(const float* values, std::span<const uint32_t> starts,
                std::span<const uint32_t> steps, const Matrix& factors, bool adds, Matrix& sums) {
  HWY_DYNAMIC_DISPATCH(SumWindows)(values, starts, steps, factors, adds, sums);
}

void Pool(const Matrix& inputs, std::span<const float> bias, const Windows& windows,
          const Pooling& outputs) {
  HWY_DYNAMIC_DISPATCH(Pool)(inputs, bias, windows, outputs);
}

Matrix StampsOf(const Matrix& filters, const Windows& windows) {
  const size_t padded_run = RoundUp(windows.run, kCacheLineFloats);
  Matrix stamps(filters.cols(), filters.rows() / windows.run * padded_run);
  for (size_t tap = 0; tap < filters.rows(); ++tap) {
    const size_t at = tap / windows.run * padded_run + tap % windows.run;
    for (size_t k = 0; k < filters.cols(); ++k) stamps(k, at) = filters(tap, k);
  }
  return stamps;
}

void SpreadWindows(const Matrix& hidden, const Matrix& stamps, const Windows& windows,
                   float* fields) {
  HWY_DYNAMIC_DISPATCH(SpreadWindows)(hidden, stamps, windows, fields);
}

}  // namespace rbm
#endif
