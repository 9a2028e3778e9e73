#include "core/sample/mixture.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/kernels/product.h"
#include "core/kernels/weight_update.h"

namespace rbm {
namespace {

Layer WithVariances(Layer types, const Mixture& mixture) {
  for (size_t u = 0; u < types.precision.size(); ++u) {
    if (types.precision[u] != 0) types.precision[u] = 1 / mixture.variances[u];
  }
  return types;
}

Matrix FieldsOf(const Layer& types, const Mixture& mixture) {
  Matrix fields(mixture.size(), types.size());
  for (size_t k = 0; k < mixture.size(); ++k) {
    std::ranges::copy(LayerWithMeans(types, mixture.means.row(k)).bias, fields.row(k).begin());
    for (size_t u = 0; u < types.precision.size(); ++u) {
      if (types.precision[u] != 0) fields(k, u) /= mixture.variances[u];
    }
  }
  return fields;
}

}  // namespace

Components::Components(Layer layer, Matrix fields)
    : layer_(std::move(layer)), fields_(std::move(fields)), transposed_(Transposed(fields_)) {
  std::ranges::fill(layer_.bias, 0.0F);
  for (size_t k = 0; k < size(); ++k)
    minus_log_normalizers_.push_back(static_cast<float>(-layer_.LogNormalizer(field(k))));
}

Components::Components(const Layer& types, const Mixture& mixture)
    : Components(WithVariances(types, mixture), FieldsOf(types, mixture)) {}

Matrix Components::Scores(RowsView rows, const Execution& execution) const {
  Matrix scores(rows.rows(), size());
  MultiplyAndActivate(rows, transposed_, minus_log_normalizers_, {.fields = scores.view()},
                      execution);
  return scores;
}

void Components::Draw(std::span<const uint32_t> chosen, const Outputs& draw) const {
  Matrix fields(chosen.size(), layer_.size());
  for (size_t r = 0; r < chosen.size(); ++r)
    std::ranges::copy(field(chosen[r]), fields.row(r).begin());
  layer_.Activate(fields.view(), draw);
}

std::vector<uint32_t> Assign(const Matrix& scores, std::span<const float> shares) {
  const Eigen::ArrayXf log_shares = AsArray(shares).log();
  std::vector<uint32_t> assigned(scores.rows());
  for (size_t r = 0; r < scores.rows(); ++r)
    (AsArray(scores.row(r)) + log_shares).maxCoeff(&assigned[r]);
  return assigned;
}

States DrawFromMixture(const Components& clusters, std::span<const float> shares, size_t count,
                       RandomKey key, size_t first_row) {
  const std::vector<double> chances(shares.begin(), shares.end());
  std::vector<uint32_t> chosen(count);
  for (size_t r = 0; r < chosen.size(); ++r)
    chosen[r] = Pick(chances, key.With(Purpose::kClusters).With(first_row + r).Uniform());
  States rows = clusters.layer().MakeStates(count);
  clusters.Draw(chosen, {.states = rows.view(), .key = key, .first_row = first_row});
  return rows;
}

}  // namespace rbm
