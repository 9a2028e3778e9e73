#include "core/evaluate/fit.h"

#include <cmath>
#include <numeric>

namespace rbm {
namespace {

// Sums in a fixed order, whatever the threads do.
template <typename SumOfBlock>
double SumOverBlocks(size_t rows, size_t cost, const Execution& execution, SumOfBlock sum_of) {
  constexpr size_t kBlockRows = 32;
  std::vector<double> sums(CeilDiv(rows, kBlockRows));
  execution.ParallelFor(sums.size(), cost, [&](size_t block) {
    execution.ThrowIfCancelled();
    sums[block] = sum_of(block * kBlockRows, std::min(kBlockRows, rows - block * kBlockRows));
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

double Softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

}  // namespace

// Flipping unit i moves the hidden fields by its row of weights, one way or the other.
double PseudoLogLikelihood(const Rbm& rbm, ConstBitsView rows, const Execution& execution) {
  const size_t cost = rows.rows * rows.cols * rbm.hidden.size();
  return SumOverBlocks(rows.rows, cost, execution, [&](size_t first, size_t count) {
    Matrix fields(count, rbm.hidden.size());
    Infer(rbm, Side::kHidden, rows.Slice(first, count), {.fields = fields.view()});
    std::vector<double> normalizers(count);
    for (size_t r = 0; r < count; ++r) normalizers[r] = SoftplusSum(fields.row(r));
    double sum = 0;
    for (size_t i = 0; i < rows.cols; ++i) {
      for (size_t r = 0; r < count; ++r) {
        const float flip = rows.Get(first + r, i) ? -1 : 1;
        const double log_odds_of_flip = flip * rbm.visible.bias[i] - normalizers[r] +
                                        ShiftedSoftplusSum(fields.row(r), flip, rbm.weights.row(i));
        sum -= Softplus(log_odds_of_flip);
      }
    }
    return sum;
  });
}

double SquaredReconstructionError(const Rbm& rbm, RowsView rows, const Execution& execution) {
  const size_t cost = rows.rows() * rows.cols() * rbm.hidden.size();
  return SumOverBlocks(rows.rows(), cost, execution, [&](size_t first, size_t count) {
    Matrix reconstruction(count, rows.cols());
    Reconstruct(rbm, rows.Slice(first, count), reconstruction.view());
    double sum = 0;
    for (size_t r = 0; r < count; ++r) {
      for (size_t c = 0; c < rows.cols(); ++c) {
        const double difference = reconstruction(r, c) - rows.At(first + r, c);
        sum += difference * difference;
      }
    }
    return sum;
  });
}

}  // namespace rbm
