#include "core/sample/clustering.h"

#include <numeric>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/kernels/packing.h"

namespace rbm {
namespace {

constexpr size_t kRounds = 12;
// Earlier clusters have had their rounds.
constexpr size_t kRoundsWithEarlier = 3;
// The means of a very wide layer would outweigh a small model.
constexpr size_t kMostMeans = size_t{1} << 19;
// Of a standardized column. A narrower cluster could not be found from a state just outside it.
constexpr float kLeastVariance = 0.01F;
// A stream may bring values that are a billion deviations off, and a file takes no such variance.
constexpr float kMostVariance = 1e12F;

// The rows and the earlier clusters, as one list of points that each have a weight.
class Points {
 public:
  Points(const Layer& types, RowsView rows, const Mixture& earlier, double earlier_rows,
         const Execution& execution)
      : types_(types),
        rows_(rows),
        earlier_(earlier),
        earlier_rows_(earlier_rows),
        execution_(execution),
        weights_(rows.rows(), 1) {
    for (const float share : earlier.shares) weights_.push_back(share * earlier_rows);
  }

  double total() const { return std::accumulate(weights_.begin(), weights_.end(), 0.0); }

  // As k-means++ does: each further centre is a point, picked by its squared distance from the
  // centres so far. So a small population that lies apart gets one. Returns each point's nearest.
  std::vector<uint32_t> Seed(size_t centres, RandomKey key) const {
    std::vector<double> squares(weights_.size());
    std::vector<double> distances(weights_.size(), INFINITY);
    std::vector<uint32_t> nearest(weights_.size());
    for (size_t p = 0; p < squares.size(); ++p) squares[p] = Square(At(p));
    std::vector<double> chances = weights_;
    Matrix centre(1, types_.size());
    for (uint32_t k = 0; k < centres; ++k) {
      const double sum = std::accumulate(chances.begin(), chances.end(), 0.0);
      const size_t picked = Pick(chances, sum * key.With(k).Uniform());
      CopyRows(At(picked), centre.view());
      for (size_t p = 0; p < distances.size(); ++p) {
        const double distance = squares[p] + squares[picked] - 2 * Dot(At(p), centre.row(0));
        if (distance < distances[p]) std::tie(distances[p], nearest[p]) = std::pair(distance, k);
        chances[p] = weights_[p] * std::max(distances[p], 0.0);
      }
    }
    return nearest;
  }

  // The clusters that have enough points. Their variances are 1, as k-means has them.
  Mixture Average(std::span<const uint32_t> assigned) const {
    std::vector<double> counts(kMostClusters);
    Matrix sums(kMostClusters, types_.size());
    for (size_t p = 0; p < assigned.size(); ++p) {
      counts[assigned[p]] += weights_[p];
      const std::span<float> sum = sums.row(assigned[p]);
      if (const RowsView point = At(p); point.packed()) {
        ForEachOne(point.bits().row(0), [&](size_t unit) { sum[unit] += 1; });
      } else {
        AsArray(sum) += static_cast<float>(weights_[p]) * AsArray(point.floats().row(0));
      }
    }
    // Each mean has one more row, which lies at the mean of all. That in turn has a neutral one.
    const std::vector<float> neutral = NeutralMeans(types_);
    const Eigen::ArrayXf overall =
        (AsEigen(sums.view()).colwise().sum().transpose().array() + AsArray(neutral)) /
        (total() + 1);
    Mixture mixture{.variances = std::vector<float>(types_.precision.size(), 1)};
    for (size_t k = 0; k < counts.size(); ++k) {
      if (counts[k] < kFewestRowsInCluster) continue;
      AsArray(sums.row(mixture.size())) = (AsArray(sums.row(k)) + overall) / (counts[k] + 1);
      mixture.shares.push_back(static_cast<float>(counts[k]));
    }
    mixture.means = Matrix(sums.view().Slice(0, mixture.size()));
    AsArray(mixture.shares) /= std::accumulate(mixture.shares.begin(), mixture.shares.end(), 0.0F);
    KeepOffCertainty(mixture.means);
    return mixture;
  }

  std::vector<uint32_t> AssignTo(const Mixture& mixture) const {
    const Components clusters(types_, mixture);
    // Shares would let the large clusters swallow the small.
    const std::vector<float> even(mixture.size(), 1);
    std::vector<uint32_t> assigned = Assign(clusters.Scores(rows_, execution_), even);
    if (!earlier_.empty())
      std::ranges::copy(Assign(clusters.Scores(earlier_.means.view()), even),
                        std::back_inserter(assigned));
    return assigned;
  }

  void MeasureVariances(Mixture& mixture) const {
    if (types_.discrete()) return;
    auto variances = AsArray(mixture.variances);
    variances = 0;
    if (!earlier_.empty()) variances = earlier_rows_ * AsArray(earlier_.variances);
    for (size_t p = 0; const uint32_t k : AssignTo(mixture)) {
      variances +=
          weights_[p] * (AsArray(At(p).floats().row(0)) - AsArray(mixture.means.row(k))).square();
      ++p;
    }
    variances = (variances / total()).max(kLeastVariance).min(kMostVariance);
  }

 private:
  RowsView At(size_t point) const {
    return point < rows_.rows() ? rows_.Slice(point, 1)
                                : earlier_.means.view().Slice(point - rows_.rows(), 1);
  }
  static double Square(RowsView point) {
    return point.packed() ? CountOnes(point.bits().row(0)) : Dot(point, point.floats().row(0));
  }

  void KeepOffCertainty(Matrix& means) const {
    constexpr float kClosest = 1e-6F;
    for (const Group& group : types_.AllGroups()) {
      if (!group.discrete()) continue;
      auto own = AsEigen(means.view()).middleCols(group.first, group.size);
      own = own.cwiseMax(kClosest).cwiseMin(1 - kClosest);
    }
  }

  const Layer& types_;
  RowsView rows_;
  const Mixture& earlier_;
  double earlier_rows_;
  const Execution& execution_;
  std::vector<double> weights_;
};

}  // namespace

size_t RowsToCluster(const Layer& layer) {
  return std::clamp<size_t>((size_t{1} << (layer.discrete() ? 24 : 22)) / layer.size(), 64, 10'000);
}

Mixture FitMixture(const Layer& types, RowsView rows, RandomKey key, const Execution& execution,
                   const Mixture& earlier, double earlier_rows) {
  const Points points(types, rows, earlier, earlier_rows, execution);
  if (points.total() < kFewestRowsInCluster) return {};
  // With twice the fewest rows on average, at least one cluster has enough.
  const size_t centres = std::clamp<size_t>(
      std::min<size_t>(points.total() / (2 * kFewestRowsInCluster), kMostMeans / types.size()), 1,
      kMostClusters);
  Mixture mixture = points.Average(points.Seed(centres, key.With(Purpose::kClusters)));
  for (size_t round = 0; round < (earlier.empty() ? kRounds : kRoundsWithEarlier); ++round) {
    execution.ThrowIfCancelled();
    mixture = points.Average(points.AssignTo(mixture));
  }
  points.MeasureVariances(mixture);
  return mixture;
}

}  // namespace rbm
