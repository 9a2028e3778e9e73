#include "core/kinds/ratings/tastes.h"

#include <Eigen/Cholesky>

#include "core/base/eigen.h"

namespace rbm {
namespace {

// Biases start with this precision, and an item's factors with the second. Passes then learn both.
constexpr float kFirstBiasPrecision = 6;
constexpr float kFirstFactorPrecision = 30;
constexpr double kFirstFactorSpread = 0.1;
// Ratings that can be predicted exactly must not make the systems singular.
constexpr float kLeastNoise = 1e-3F;

// What the rows of one side are inferred from.
struct Evidence {
  const SparseView& ratings;
  const Beliefs& others;
  const Tastes& tastes;
  std::span<const float> precisions;
  // For each row, or empty for 0.
  std::span<const float> expected_biases;
};

// Bayesian linear regression of one row's ratings on the other side's factors.
class RowSolver {
 public:
  explicit RowSolver(const Evidence& evidence)
      : evidence_(evidence),
        units_(static_cast<Eigen::Index>(evidence.precisions.size())),
        gathered_(units_, kGathered),
        targets_(kGathered) {}

  // `variances` may be empty.
  void Solve(size_t row, std::span<float> means, std::span<float> variances) {
    const auto& [ratings, others, tastes, precisions, expected_biases] = evidence_;
    precision_.setZero(units_, units_);
    pull_.setZero(units_);
    doubt_.setZero(units_);
    for (size_t e = ratings.offsets[row]; e < ratings.offsets[row + 1]; ++e) {
      if (std::isnan(ratings.values[e])) continue;
      const std::span<const float> other = others.means.row(ratings.indices[e]);
      gathered_.col(count_) = AsArray(other);
      gathered_(0, count_) = 1;
      targets_[count_] = tastes.scale.Standardized(ratings.values[e]) - other[0];
      doubt_ += AsArray(others.variances.row(ratings.indices[e]));
      if (++count_ == kGathered) AddGathered();
    }
    AddGathered();
    doubt_[0] = 0;
    precision_.diagonal().array() += doubt_ + tastes.noise * AsArray(precisions);
    if (!expected_biases.empty()) pull_[0] += tastes.noise * precisions[0] * expected_biases[row];
    if (!variances.empty()) AsArray(variances) = tastes.noise / precision_.diagonal().array();
    factors_.compute(precision_).solveInPlace(pull_);
    AsArray(means) = pull_;
  }

 private:
  static constexpr Eigen::Index kGathered = 128;

  void AddGathered() {
    if (count_ == 0) return;
    precision_.selfadjointView<Eigen::Lower>().rankUpdate(gathered_.leftCols(count_));
    pull_.noalias() += gathered_.leftCols(count_).lazyProduct(targets_.head(count_));
    count_ = 0;
  }

  const Evidence& evidence_;
  Eigen::Index units_;
  Eigen::MatrixXf gathered_;
  Eigen::VectorXf targets_;
  Eigen::Index count_ = 0;
  Eigen::MatrixXf precision_;
  Eigen::VectorXf pull_;
  Eigen::ArrayXf doubt_;
  Eigen::LDLT<Eigen::MatrixXf> factors_;
};

void Infer(const Evidence& evidence, MatrixView means, MatrixView variances,
           const Execution& execution) {
  constexpr size_t kRowsInTask = 64;
  const SparseView& ratings = evidence.ratings;
  const size_t cost = (ratings.offsets.back() - ratings.offsets[0]) * means.cols * means.cols;
  execution.ParallelFor(CeilDiv(means.rows, kRowsInTask), cost, [&](size_t task) {
    execution.ThrowIfCancelled();
    RowSolver solver(evidence);
    for (size_t r = task * kRowsInTask; r < std::min(means.rows, (task + 1) * kRowsInTask); ++r)
      solver.Solve(r, means.row(r), variances.empty() ? std::span<float>() : variances.row(r));
  });
}

}  // namespace

void Tastes::Features(const SparseView& histories, MatrixView features,
                      const Execution& execution) const {
  Infer({histories, items, *this, precisions, {}}, features, {}, execution);
}

float Tastes::Standardized(std::span<const float> features, size_t item) const {
  if (item >= items.means.rows()) return features[0] + bias_of_new_items;
  const std::span<const float> own = items.means.row(item);
  return features[0] + own[0] + (AsArray(features.subspan(1)) * AsArray(own.subspan(1))).sum();
}

TasteTrainer::TasteTrainer(const RatingScale& scale, size_t items, size_t units, RandomKey key)
    : tastes_{scale, {Matrix(items, units), Matrix(items, units)}, std::vector<float>(units, 1)},
      item_precisions_(units, kFirstFactorPrecision),
      expected_biases_(items) {
  tastes_.precisions[0] = item_precisions_[0] = kFirstBiasPrecision;
  for (size_t i = 0; i < items; ++i) {
    for (size_t k = 1; k < units; ++k)
      tastes_.items.means(i, k) =
          static_cast<float>(kFirstFactorSpread * key.With(i).With(k).Normal());
  }
}

void TasteTrainer::Use(const SparseView& histories) {
  by_person_ = histories;
  by_item_ = {};
  by_item_ = Transposed(histories);
  people_ = {Matrix(histories.rows(), tastes_.units()), Matrix(histories.rows(), tastes_.units())};
}

double TasteTrainer::Pass(const Execution& execution) {
  Beliefs& items = tastes_.items;
  Infer({by_person_, items, tastes_, tastes_.precisions, {}}, people_.means.view(),
        people_.variances.view(), execution);
  Infer({by_item_.view(), people_, tastes_, item_precisions_, expected_biases_}, items.means.view(),
        items.variances.view(), execution);
  UpdatePriors();
  return UpdateNoise();
}

void TasteTrainer::UpdatePriors() {
  const auto means = AsEigen(tastes_.items.means.view()).array();
  const auto variances = AsEigen(tastes_.items.variances.view()).array();
  Eigen::ArrayXf fame(means.rows());
  for (size_t i = 0; i < by_item_.rows(); ++i)
    fame[static_cast<Eigen::Index>(i)] = std::log1p(by_item_.offsets[i + 1] - by_item_.offsets[i]);
  fame -= fame.mean();
  // The 1 keeps the line flat if all items are about as well known.
  const float slope = (fame * means.col(0)).sum() / (fame.square().sum() + 1);
  AsArray(expected_biases_) = means.col(0).mean() + slope * fame;
  tastes_.bias_of_new_items = means.col(0).mean() + slope * fame.minCoeff();

  AsArray(item_precisions_) = 1 / (means.square() + variances).colwise().mean().transpose();
  item_precisions_[0] =
      1 / ((means.col(0) - AsArray(expected_biases_)).square() + variances.col(0)).mean();
  tastes_.precisions[0] = 1 / (AsEigen(people_.means.view()).array().col(0).square() +
                               AsEigen(people_.variances.view()).array().col(0))
                                  .mean();
}

double TasteTrainer::UpdateNoise() {
  const Beliefs& items = tastes_.items;
  double squares = 0;
  double doubts = 0;
  size_t count = 0;
  by_person_.ForEach([&](size_t person, size_t item, float rating) {
    if (std::isnan(rating)) return;
    const float error =
        tastes_.scale.Standardized(rating) - tastes_.Standardized(FeaturesOf(person), item);
    const auto factors = [](const Matrix& of, size_t row) {
      return AsArray(of.row(row).subspan(1));
    };
    const auto own_doubt = factors(people_.variances, person);
    squares += error * error;
    doubts +=
        people_.variances(person, 0) + items.variances(item, 0) +
        (own_doubt * factors(items.means, item).square() +
         (factors(people_.means, person).square() + own_doubt) * factors(items.variances, item))
            .sum();
    ++count;
  });
  count = std::max<size_t>(count, 1);
  tastes_.noise = std::max(kLeastNoise, static_cast<float>((squares + doubts) / count));
  return squares / count * tastes_.scale.deviation * tastes_.scale.deviation;
}

}  // namespace rbm
