#include "core/train/optimizer/gradient.h"

#include "core/base/eigen.h"
#include "core/kernels/packing.h"
#include "core/kernels/panel.h"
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

  // By the panels in which the threads made the means, and still have them in their caches.
  execution.ParallelFor(
      CeilDiv(hidden.cols(), kPanelColumns), 2 * hidden.rows() * hidden.cols(), [&](size_t panel) {
        const size_t first = panel * kPanelColumns;
        const MatrixView part{&hidden(0, first), hidden.rows(),
                              std::min(kPanelColumns, hidden.cols() - first), hidden.stride()};
        const std::span data_mean = std::span(gradient.hidden_data_mean).subspan(first, part.cols);
        const std::span slope = std::span(gradient.hidden).subspan(first, part.cols);
        std::ranges::fill(data_mean, 0.0F);
        ScaleAndSumRows(part.Slice(0, data_rows), data_factor, data_mean);
        std::ranges::copy(data_mean, slope.begin());
        ScaleAndSumRows(part.Slice(data_rows, samples), sample_factor, slope);
      });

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

std::vector<float> ColumnMeans(ConstMatrixView rows) {
  std::vector<float> means(rows.cols);
  for (size_t r = 0; r < rows.rows; ++r) AsArray(means) += AsArray(rows.row(r));
  AsArray(means) /= static_cast<float>(rows.rows);
  return means;
}

}  // namespace rbm
