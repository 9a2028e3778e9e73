#include "core/train/gradient.h"

#include "core/base/eigen.h"
#include "core/kernels/packing.h"
#include "core/kernels/product.h"
#include "core/kernels/weight_update.h"

namespace rbm {

// With the two terms' factors folded into `hidden`, the weight gradient is one product, like every
// other.
void ComputeGradient(RowsView visible, size_t data_rows, Matrix& hidden, Gradient& gradient,
                     const Execution& execution) {
  const size_t samples = visible.rows() - data_rows;
  const float data_factor = 1.0F / data_rows;
  const float sample_factor = -1.0F / samples;

  std::ranges::fill(gradient.hidden_data_mean, 0.0F);
  ScaleAndSumRows(hidden.view().Slice(0, data_rows), data_factor, gradient.hidden_data_mean);
  gradient.hidden = gradient.hidden_data_mean;
  ScaleAndSumRows(hidden.view().Slice(data_rows, samples), sample_factor, gradient.hidden);

  std::ranges::fill(gradient.visible, 0.0F);
  const Activation outputs{.fields = gradient.weights.view()};
  if (visible.packed()) {
    AddColumnSums(visible.bits().Slice(0, data_rows), data_factor, gradient.visible);
    AddColumnSums(visible.bits().Slice(data_rows, samples), sample_factor, gradient.visible);
    return MultiplyAndActivate(Transposed(visible.bits()).view(), hidden, {}, outputs, execution);
  }
  std::ranges::fill(gradient.precision, 0.0F);
  for (size_t r = 0; r < visible.rows(); ++r) {
    const float factor = r < data_rows ? data_factor : sample_factor;
    const auto values = AsArray(visible.floats().row(r));
    AsArray(gradient.visible) += factor * values;
    AsArray(gradient.precision) -= factor / 2 * values.square();
  }
  MultiplyAndActivate(Transposed(Matrix(visible.floats())).view(), hidden, {}, outputs, execution);
}

}  // namespace rbm
