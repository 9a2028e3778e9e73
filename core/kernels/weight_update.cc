#include "core/kernels/weight_update.h"

#include <algorithm>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/weight_update.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats Step(const StepRule& rule, Floats gradient, Floats& memory) {
  // The memory of a constant column would otherwise decay into slow denormals.
  const Floats tiny = Splat(1e-20F);
  if (!rule.adaptive) {
    memory = hn::MulAdd(Splat(rule.retention), memory, gradient);
    memory = hn::IfThenZeroElse(hn::Lt(hn::Abs(memory), tiny), memory);
    return hn::Mul(Splat(rule.rate), memory);
  }
  const Floats square = hn::MulAdd(gradient, gradient, tiny);
  memory = hn::MulAdd(Splat(rule.retention), memory, hn::Mul(Splat(1 - rule.retention), square));
  return hn::Div(hn::Mul(Splat(rule.rate), gradient),
                 hn::Add(hn::Sqrt(memory), Splat(rule.epsilon)));
}

}  // namespace

// `begin` is a multiple of the vector width.
void TransposeRows(const ConstMatrixView from, size_t begin, size_t end, const MatrixView to) {
  for (size_t left = 0; left < from.cols; left += kLanes) {
    for (size_t top = begin; top < end; top += kLanes) {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) {
        square[i] = top + i < end ? hn::Load(kF, &from.row(top + i)[left]) : Splat(0);
      }
      TransposeSquare(square);
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) {
        if (left + i < from.cols) hn::Store(square[i], kF, &to.row(left + i)[top]);
      }
    }
  }
}

// The update's column spans and `column_shift` are padded like matrix rows. Returns the row's
// shift.
float UpdateRow(const WeightUpdate& shared, size_t row, const float* gradient, float* memory,
                float* weights, float* column_shift) {
  const WeightUpdate update = shared;  // A copy cannot alias the stores below.
  const Floats row_offset = Splat(update.row_offset[row]);
  const Floats row_gradient = Splat(update.row_gradient[row]);
  const bool remembers = update.rule.adaptive || update.rule.retention != 0;
  Floats row_shift = Splat(0);
  for (size_t c = 0; c < update.column_offset.size(); c += kLanes) {
    const Floats weight = hn::Load(kF, weights + c);
    const Floats column_offset = hn::Load(kF, &update.column_offset[c]);
    Floats slope = hn::Load(kF, gradient + c);
    slope = hn::NegMulAdd(row_offset, hn::Load(kF, &update.column_gradient[c]), slope);
    slope = hn::NegMulAdd(row_gradient, column_offset, slope);
    slope = hn::NegMulAdd(Splat(update.weight_decay), weight, slope);
    if (update.l1 != 0) {
      const Floats pull = hn::CopySignToAbs(Splat(update.l1), weight);
      slope = hn::Sub(slope, hn::IfThenZeroElse(hn::Eq(weight, Splat(0)), pull));
    }
    Floats remembered = remembers ? hn::Load(kF, memory + c) : Splat(0);
    const Floats step = Step(update.rule, slope, remembered);
    if (remembers) hn::Store(remembered, kF, memory + c);
    hn::Store(hn::Add(weight, step), kF, weights + c);
    hn::Store(hn::MulAdd(step, row_offset, hn::Load(kF, column_shift + c)), kF, column_shift + c);
    row_shift = hn::MulAdd(step, column_offset, row_shift);
  }
  return SumLanes(row_shift);
}

void UpdateValues(const StepRule& rule, std::span<const float> gradient, std::span<float> memory,
                  std::span<float> values) {
  for (size_t i = 0; i < values.size(); i += kLanes) {
    const size_t left = values.size() - i;
    Floats remembered = LoadUpTo(&memory[i], left);
    const Floats step = Step(rule, LoadUpTo(&gradient[i], left), remembered);
    StoreUpTo(remembered, &memory[i], left);
    StoreUpTo(hn::Add(LoadUpTo(&values[i], left), step), &values[i], left);
  }
}

void ScaleAndSumRows(MatrixView rows, float factor, std::span<float> column_sums) {
  for (size_t c = 0; c < rows.cols; c += kLanes) {
    const size_t left = rows.cols - c;
    Floats sum = LoadUpTo(&column_sums[c], left);
    for (size_t r = 0; r < rows.rows; ++r) {
      const Floats scaled = hn::Mul(LoadUpTo(&rows.row(r)[c], left), Splat(factor));
      StoreUpTo(scaled, &rows.row(r)[c], left);
      sum = hn::Add(sum, scaled);
    }
    StoreUpTo(sum, &column_sums[c], left);
  }
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(TransposeRows);
HWY_EXPORT(UpdateRow);
HWY_EXPORT(UpdateValues);
HWY_EXPORT(ScaleAndSumRows);

void UpdateWeights(const WeightUpdate& update, const Matrix& gradient, Matrix& memory,
                   Matrix& weights, Matrix& transposed, std::span<float> row_bias,
                   std::span<float> column_bias, const Execution& execution) {
  Matrix columns(2, weights.cols());
  std::ranges::copy(update.column_offset, columns.row(0).begin());
  std::ranges::copy(update.column_gradient, columns.row(1).begin());
  WeightUpdate padded = update;
  padded.column_offset = columns.row(0);
  padded.column_gradient = columns.row(1);

  // Each block of rows sums its own shifts, so that rounding does not depend on the threads.
  constexpr size_t kBlockRows = 64;
  constexpr size_t kCostOfWeight = 16;
  Matrix column_shifts(CeilDiv(weights.rows(), kBlockRows), weights.cols());
  const size_t cost = weights.rows() * weights.cols() * kCostOfWeight;
  execution.ParallelFor(column_shifts.rows(), cost, [&](size_t block) {
    const size_t begin = block * kBlockRows;
    const size_t end = std::min(weights.rows(), begin + kBlockRows);
    for (size_t r = begin; r < end; ++r) {
      row_bias[r] -=
          HWY_DYNAMIC_DISPATCH(UpdateRow)(padded, r, gradient.row(r).data(), memory.row(r).data(),
                                          weights.row(r).data(), column_shifts.row(block).data());
    }
    HWY_DYNAMIC_DISPATCH(TransposeRows)(weights.view(), begin, end, transposed.view());
  });
  ScaleAndSumRows(column_shifts.view(), -1, column_bias);
}

void UpdateValues(const StepRule& rule, std::span<const float> gradient, std::span<float> memory,
                  std::span<float> values) {
  HWY_DYNAMIC_DISPATCH(UpdateValues)(rule, gradient, memory, values);
}

void ScaleAndSumRows(MatrixView rows, float factor, std::span<float> column_sums) {
  HWY_DYNAMIC_DISPATCH(ScaleAndSumRows)(rows, factor, column_sums);
}

Matrix Transposed(const Matrix& matrix) {
  Matrix result(matrix.cols(), matrix.rows());
  HWY_DYNAMIC_DISPATCH(TransposeRows)(matrix.view(), 0, matrix.rows(), result.view());
  return result;
}

}  // namespace rbm
#endif
