#include "core/model/populations.h"

#include "core/base/eigen.h"
#include "core/sample/clustering.h"

namespace rbm {
namespace {

// The units, but with the levels of a number as one coordinate that rises with them.
Eigen::MatrixXf CoordinatesOf(const Layer& layer, RowsView rows) {
  Eigen::MatrixXf coordinates = AsEigen(ToMatrix(rows).view());
  for (const Group& group : layer.groups) {
    if (!group.math->ordered) continue;
    auto own = coordinates.middleCols(group.first, group.size);
    const Eigen::VectorXf places = own * Eigen::VectorXf::LinSpaced(group.size, 0, 2);
    own.setZero();
    own.col(0) = places;
  }
  return coordinates;
}

// By subspace iteration. `centred` has a mean of zero.
Eigen::MatrixX2f PrincipalAxes(const Eigen::MatrixXf& centred) {
  constexpr size_t kRounds = 40;
  Eigen::MatrixX2f axes(centred.cols(), 2);
  for (Eigen::Index i = 0; i < axes.size(); ++i)
    axes(i) = static_cast<float>(RandomKey(i).Normal());
  for (size_t round = 0; round < kRounds; ++round) {
    axes = centred.transpose() * (centred * axes).eval();
    axes.col(0).normalize();
    axes.col(1) -= axes.col(0).dot(axes.col(1)) * axes.col(0);
    axes.col(1).normalize();
  }
  return axes;
}

std::vector<double> SharesOf(const Layer& layer, const Mixture& clusters, RowsView rows) {
  std::vector<double> shares(clusters.size());
  for (const uint32_t k : Assign(Components(layer, clusters).Scores(rows), clusters.shares))
    shares[k] += 1.0 / rows.rows();
  return shares;
}

}  // namespace

PopulationMap MapPopulations(const Model& model, RowsView rows, RowsView samples) {
  const Layer& layer = model.visible();
  Eigen::MatrixXf real = CoordinatesOf(layer, rows);
  const Eigen::RowVectorXf mean = real.colwise().mean();
  real.rowwise() -= mean;
  const Eigen::MatrixX2f axes = PrincipalAxes(real);
  PopulationMap map{Matrix(rows.rows(), 2), Matrix(samples.rows(), 2), {}, {}};
  AsEigen(map.rows.view()) = real * axes;
  AsEigen(map.samples.view()) = (CoordinatesOf(layer, samples).rowwise() - mean) * axes;

  const Mixture& own = model.machine->clusters();
  const Mixture clusters = own.empty() ? FitMixture(layer, rows, {}) : own;
  if (clusters.empty()) return map;
  map.row_shares = SharesOf(layer, clusters, rows);
  map.sample_shares = SharesOf(layer, clusters, samples);
  return map;
}

}  // namespace rbm
