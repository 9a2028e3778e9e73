#include "core/train/loop/mode_balance.h"

#include <Eigen/Cholesky>

#include "core/base/eigen.h"
#include "core/evaluate/mode_weights.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Adding a blend of the clusters' fields to the visible biases reweighs each state by the same
// blend of its scores. So the weighted sample gives the likelihood of the rows for any blend, and
// that is concave. Returns the best one.
VectorXd BestBlend(const Components& clusters, const ModeWeights& model, RowsView rows,
                   const Execution& execution) {
  constexpr size_t kNewtonSteps = 100;
  const VectorXd wanted =
      AsEigen(clusters.Scores(rows, execution).view()).cast<double>().colwise().mean();
  const MatrixXd scores =
      AsEigen(model.scores.view()).cast<double>().rowwise() - wanted.transpose();
  const VectorXd log_chances =
      Eigen::Map<const VectorXd>(model.chances.data(), model.chances.size()).array().log();
  // A change that reweighs the states by many nats is more than they can vouch for.
  constexpr double kCaution = 1e-3;
  MatrixXd penalty = kCaution * scores.transpose() * scores / scores.rows();
  penalty.diagonal().array() += 1e-6 * penalty.diagonal().mean() + 1e-9;

  VectorXd blend = VectorXd::Zero(clusters.size());
  for (size_t step = 0; step < kNewtonSteps; ++step) {
    VectorXd chances = log_chances + scores * blend;
    chances = (chances.array() - chances.maxCoeff()).exp();
    chances /= chances.sum();
    const VectorXd excess = scores.transpose() * chances;
    const MatrixXd curvature =
        scores.transpose() * chances.asDiagonal() * scores - excess * excess.transpose() + penalty;
    const VectorXd change = curvature.ldlt().solve(excess + penalty * blend);
    const double largest = (scores * change).cwiseAbs().maxCoeff();
    blend -= change / std::max(1.0, largest);
    if (largest < 1e-3) break;
  }
  return blend;
}

}  // namespace

double BalanceModes(Rbm& rbm, const Mixture& mixture, RowsView rows, double chain_steps,
                    RandomKey key, const Execution& execution) {
  for (size_t round = 1;; ++round) {
    const MixturePath path(rbm, mixture);
    const ModeWeights found =
        EstimateModeWeights(path, rows, chain_steps, key.With(round), execution);
    const double cost = found.cost + found.unseen_cost;
    if (!(found.cost > tuning::kLeastCostInNoises * found.noise)) return cost;
    const VectorXd blend = BestBlend(path.visible(), found, rows, execution);
    for (size_t k = 0; k < mixture.size(); ++k)
      AsArray(rbm.visible.bias) += static_cast<float>(blend(k)) * AsArray(path.visible().field(k));
    if (round == tuning::kMostBalancingRounds) return cost;
  }
}

}  // namespace rbm
