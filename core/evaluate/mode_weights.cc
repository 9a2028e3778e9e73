// Two kinds of evidence bear on a cluster's weight. Annealing weighs clusters that chains never
// leave, to within a fraction of a nat. Where chains do move, the flows between clusters are more
// precise: by detailed balance, they are even both ways when the chains stand in the model's own
// proportions. The estimate is the most probable one given both.

#include "core/evaluate/mode_weights.h"

#include <Eigen/Cholesky>

#include "core/base/log_sum.h"
#include "core/evaluate/mixture_ais.h"

namespace rbm {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr size_t kAnnealedChains = 256;
constexpr size_t kMostAnnealingSteps = 4000;
constexpr size_t kFlowingChains = 1536;
// As long as a sample's chain runs by default.
constexpr size_t kMostFlowSteps = 1000;
constexpr size_t kBlockChains = 256;
// In nats: how far a cluster's weight may be from its share, before any evidence.
constexpr double kPriorDeviation = 5;

// Of the logarithms of the clusters' weights, up to a shared constant.
struct Belief {
  VectorXd mean;
  MatrixXd precision;
  // As in ModeWeights.
  double unseen_cost = 0;
};

// Short runs err in opposite directions by about as much, so their midpoint is taken, and the gap
// between them counts as doubt.
Belief Anneal(const MixturePath& path, RowsView rows, size_t steps, RandomKey key,
              const Execution& execution) {
  const States start = SpreadRows(rows, kAnnealedChains);
  const Schedule schedule =
      TwoWayAis(path, start.view().Slice(0, kAnnealedChains / 4), steps / 4, {}, key, execution)[0]
          .improved;
  const auto [forward, reverse] =
      TwoWayAis(path, start.view(), steps, schedule, key.With(steps), execution);
  const auto cooled = EstimatesByCluster(path, forward);
  const auto heated = EstimatesByCluster(path, reverse);
  const double log_partition = (Mean(forward.estimates).value + Mean(reverse.estimates).value) / 2;
  const size_t clusters = path.shares().size();
  Belief belief{VectorXd(clusters),
                MatrixXd::Identity(clusters, clusters) / (kPriorDeviation * kPriorDeviation)};
  for (size_t k = 0; k < clusters; ++k) {
    belief.mean(k) = std::log(path.shares()[k]);
    if (std::min(cooled[k].size(), heated[k].size()) < 2) continue;
    const Estimate low = Mean(cooled[k]);
    const Estimate high = Mean(heated[k]);
    const double arrivals = cooled[k].size();
    belief.mean(k) =
        (low.value + high.value) / 2 - log_partition + std::log(arrivals / kAnnealedChains);
    const double doubt =
        std::hypot(low.standard_error, high.standard_error, (high.value - low.value) / 3) / 2;
    belief.precision(k, k) += 1 / (doubt * doubt + 1 / arrivals);
  }
  // Forward AIS overstates Z by so many nats at most once in twenty runs.
  constexpr double kMargin = 3;
  const double seen = log_partition + LogSumExp({belief.mean.data(), clusters});
  belief.unseen_cost = std::max(0.0, LogMeanExp(forward.estimates).value - seen - kMargin);
  return belief;
}

// The clusters' scores of the chains where they began, and then of the same chains at their end.
Matrix Flow(const MixturePath& path, RowsView rows, size_t steps, RandomKey key,
            const Execution& execution) {
  constexpr size_t kBlocks = kFlowingChains / kBlockChains;
  Matrix scores(2 * kFlowingChains, path.shares().size());
  execution.ParallelFor(kBlocks, SIZE_MAX, [&](size_t block) {
    const size_t first = block * kBlockChains;
    const RowsView own = rows.Slice(block * rows.rows() / kBlocks, CeilDiv(rows.rows(), kBlocks));
    States states = SpreadRows(own, kBlockChains);
    const auto run = [&](size_t length, size_t first_row) {
      RunGibbs(path.rbm(), states.view(), length, {key, first_row}, states.view(), {}, execution);
      CopyRows(path.visible().Scores(states.view()).view(),
               scores.view().Slice(first_row, kBlockChains));
    };
    // Rows are no states of the model, so the chains first settle where they stand.
    run(steps / 10, first);
    run(steps - steps / 10, kFlowingChains + first);
  });
  return scores;
}

// `flows(i, j)` chains went from cluster i to j. Of those between two clusters, each way takes a
// part in proportion to its goal's weight over the chains that began in that goal. That is a
// logistic regression, and Newton's method solves it.
Belief WithFlows(const Belief& prior, const MatrixXd& flows) {
  constexpr size_t kNewtonSteps = 50;
  const VectorXd log_starts = flows.rowwise().sum().cwiseMax(1).array().log();
  Belief belief = prior;
  for (size_t step = 0; step < kNewtonSteps; ++step) {
    const VectorXd pull = belief.mean - log_starts;
    VectorXd gradient = prior.precision * (prior.mean - belief.mean);
    belief.precision = prior.precision;
    for (Eigen::Index i = 0; i < flows.rows(); ++i) {
      for (Eigen::Index j = 0; j < flows.cols(); ++j) {
        const double both_ways = flows(i, j) + flows(j, i);
        const double towards_i = 1 / (1 + std::exp(pull(j) - pull(i)));
        gradient(i) += flows(j, i) - both_ways * towards_i;
        const double curvature = both_ways * towards_i * (1 - towards_i);
        belief.precision(i, i) += curvature;
        belief.precision(i, j) -= curvature;
      }
    }
    const VectorXd change = belief.precision.ldlt().solve(gradient);
    belief.mean += change / std::max(1.0, change.cwiseAbs().maxCoeff());
  }
  return belief;
}

}  // namespace

ModeWeights EstimateModeWeights(const MixturePath& path, RowsView rows, double chain_steps,
                                RandomKey key, const Execution& execution) {
  const auto steps_for = [&](size_t chains, size_t most) {
    return std::clamp<size_t>(chain_steps / 2 / chains, Schedule::kPieces, most);
  };
  const Belief annealed =
      Anneal(path, rows, steps_for(2 * kAnnealedChains, kMostAnnealingSteps), key, execution);

  const std::vector<float>& shares = path.shares();
  Matrix scores = Flow(path, rows, steps_for(kFlowingChains, kMostFlowSteps), key, execution);
  const std::vector<uint32_t> assigned = Assign(scores, shares);
  MatrixXd flows = MatrixXd::Zero(shares.size(), shares.size());
  for (size_t chain = 0; chain < kFlowingChains; ++chain)
    ++flows(assigned[chain], assigned[kFlowingChains + chain]);
  const Belief belief = WithFlows(annealed, flows);

  ModeWeights found{.weights = {belief.mean.begin(), belief.mean.end()},
                    .unseen_cost = belief.unseen_cost,
                    .scores = std::move(scores)};
  Normalize(found.weights);
  const VectorXd share =
      Eigen::Map<const Eigen::VectorXf>(shares.data(), shares.size()).cast<double>();
  const MatrixXd covariance =
      belief.precision.ldlt().solve(MatrixXd::Identity(share.size(), share.size()));
  found.noise = (share.dot(covariance.diagonal()) - share.dot(covariance * share)) / 2;
  for (size_t k = 0; k < shares.size(); ++k)
    found.cost += shares[k] * std::log(shares[k] / std::max(found.weights[k], 1e-300));

  const VectorXd counts = flows.rowwise().sum() + flows.colwise().sum().transpose();
  for (const uint32_t k : assigned) found.chances.push_back(found.weights[k] / counts(k));
  return found;
}

// Annealed chains keep their fields. Layers that are not all binary need a few floats a unit more.
size_t ModeWeightBytes(const Layer& visible, const Layer& hidden) {
  const auto floats = [](const Layer& layer) {
    return layer.size() * (layer.binary() ? 3 * kAnnealedChains : 4 * kFlowingChains);
  };
  return sizeof(float) * (floats(visible) + floats(hidden));
}

}  // namespace rbm
