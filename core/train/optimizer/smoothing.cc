#include "core/train/optimizer/smoothing.h"

#include <unsupported/Eigen/SpecialFunctions>

#include "core/base/eigen.h"
#include "core/kernels/product.h"

namespace rbm {
namespace {

// Each level's place on a normal distribution, by its rank.
Eigen::ArrayXf NormalScores(std::span<const float> means) {
  Eigen::ArrayXf ranks(means.size());
  float below = 0;
  for (Eigen::Index k = 0; const float mean : means) {
    ranks[k++] = below + mean / 2;
    below += mean;
  }
  return (ranks / below).max(1e-3F).min(1 - 1e-3F).ndtri();
}

// The sum of a straight line, a random walk that forgets over one deviation, and a little noise.
Matrix CovarianceOf(std::span<const float> means) {
  constexpr float kOwnVariance = 0.05F;
  const Eigen::ArrayXf scores = NormalScores(means);
  Matrix covariance(means.size(), means.size());
  for (size_t k = 0; k < means.size(); ++k) {
    AsArray(covariance.row(k)) = scores[k] * scores + (-(scores - scores[k]).abs()).exp();
    covariance(k, k) += kOwnVariance;
  }
  return covariance;
}

}  // namespace

bool HasOrderedUnits(const Layer& layer) {
  return std::ranges::any_of(layer.groups, [](const Group& group) { return group.math->ordered; });
}

void SmoothOverLevels(const Layer& layer, std::span<const float> means, Matrix& gradient,
                      const Execution& execution) {
  execution.ParallelFor(layer.groups.size(), 16 * gradient.rows() * gradient.cols(), [&](size_t g) {
    const Group& group = layer.groups[g];
    // Two levels have only their difference to learn.
    if (!group.math->ordered || group.size < 3) return;
    const MatrixView own = gradient.view().Slice(group.first, group.size);
    MultiplyAndActivate(CovarianceOf(means.subspan(group.first, group.size)).view(), Matrix(own),
                        {}, {.fields = own}, {});
  });
}

}  // namespace rbm
