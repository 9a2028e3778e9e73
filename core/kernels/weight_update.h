#pragma once

#include <span>

#include "core/base/execution.h"
#include "core/base/matrix.h"

namespace rbm {

// How one gradient g and one number of memory m become a step.
struct StepRule {
  float rate = 0;
  // Adaptive:  m = retention * m + (1 - retention) * g^2,  step = rate * g / (sqrt(m) + epsilon).
  // Otherwise: m = retention * m + g,                      step = rate * m.
  bool adaptive = false;
  float retention = 0;
  float epsilon = 0;
};

// The gradient that reaches the rule is, for weight (i, j),
//   gradient(i, j) - row_offset[i] * column_gradient[j] - row_gradient[i] * column_offset[j]
//     - weight_decay * w - l1 * sign(w).
struct WeightUpdate {
  StepRule rule;
  float weight_decay = 0;
  float l1 = 0;
  std::span<const float> row_offset;
  std::span<const float> column_offset;
  std::span<const float> row_gradient;
  std::span<const float> column_gradient;
};

// Steps `weights` and rewrites `transposed` to match, in one pass over memory. The biases take up
// the offsets' share of the step S: row_bias -= S * column_offset, column_bias -= S' * row_offset.
void UpdateWeights(const WeightUpdate& update, const Matrix& gradient, Matrix& memory,
                   Matrix& weights, Matrix& transposed, std::span<float> row_bias,
                   std::span<float> column_bias, const Execution& execution);

// Steps plain values, such as biases, by the same rule.
void UpdateValues(const StepRule& rule, std::span<const float> gradient, std::span<float> memory,
                  std::span<float> values);

// Multiplies each row by `factor`, and adds the results to `column_sums`.
void ScaleAndSumRows(MatrixView rows, float factor, std::span<float> column_sums);

Matrix Transposed(const Matrix& matrix);

}  // namespace rbm
