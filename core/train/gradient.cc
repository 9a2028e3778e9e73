#include "core/train/gradient.h"

#include "core/kernels/packing.h"
#include "core/kernels/product.h"
#include "core/kernels/weight_update.h"

namespace rbm {

// With the two terms' factors folded into `hidden`, the weight gradient is one product of bits by
// floats, like every other.
void ComputeGradient(ConstBitsView visible, size_t data_rows, Matrix& hidden, Gradient& gradient,
                     const Execution& execution) {
  const size_t samples = visible.rows - data_rows;
  const float data_factor = 1.0F / data_rows;
  const float sample_factor = -1.0F / samples;

  std::ranges::fill(gradient.hidden_data_mean, 0.0F);
  ScaleAndSumRows(hidden.view().Slice(0, data_rows), data_factor, gradient.hidden_data_mean);
  gradient.hidden = gradient.hidden_data_mean;
  ScaleAndSumRows(hidden.view().Slice(data_rows, samples), sample_factor, gradient.hidden);

  std::ranges::fill(gradient.visible, 0.0F);
  AddColumnSums(visible.Slice(0, data_rows), data_factor, gradient.visible);
  AddColumnSums(visible.Slice(data_rows, samples), sample_factor, gradient.visible);

  MultiplyAndActivate(Transposed(visible).view(), hidden, {}, {.fields = gradient.weights.view()},
                      execution);
}

}  // namespace rbm
