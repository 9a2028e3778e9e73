#include <gtest/gtest.h>

#include <Eigen/Dense>

#include "core/base/eigen.h"
#include "core/kinds/ratings/ratings_training.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

SparseRows RandomRatings(size_t people, size_t items, uint64_t seed) {
  std::vector<SparseEntry> entries;
  for (uint32_t person = 0; person < people; ++person) {
    for (uint32_t item = 0; item < items; ++item) {
      const RandomKey key = RandomKey(seed).With(person).With(item);
      if (key.Uniform() < (person % 3 == item % 3 ? 0.7 : 0.1))
        entries.push_back({person, item, static_cast<float>(1 + key.With(0).bits() % 5)});
    }
  }
  return GroupByRow(entries, people, items);
}

TEST(Ratings, OfRepeatedPairsTheLastRatingCounts) {
  const std::vector<SparseEntry> entries{{1, 2, 5}, {0, 1, 1},   {1, 0, 2},
                                         {1, 2, 3}, {1, 2, NAN}, {0, 3, 4}};
  const SparseRows rows = GroupByRow(entries, 3, 3);
  EXPECT_EQ(rows.offsets, (std::vector<uint32_t>{0, 1, 3, 3}));
  EXPECT_EQ(rows.indices, (std::vector<uint32_t>{1, 0, 2}));
  EXPECT_EQ(rows.values, (std::vector<float>{1, 2, 3}));
  EXPECT_EQ(Transposed(rows.view()).values, (std::vector<float>{2, 1, 3}));
}

// With certain weights, the ratings are jointly normal, and Gaussian conditioning gives a hole.
TEST(Ratings, APredictionIsTheConditionalMeanOfTheJointDistribution) {
  constexpr Eigen::Index kItems = 200;
  const Tastes tastes{
      {-100, 100, 3, 2}, {RandomFloats(kItems, 4, 1), Matrix(kItems, 4)}, {2, 1, 1, 1}, 0.5};
  Eigen::MatrixXd loadings = AsEigen(tastes.items.means.view()).cast<double>();
  const Eigen::VectorXd means = loadings.col(0);
  loadings.col(0).setConstant(std::sqrt(0.5));
  const Eigen::MatrixXd covariance =
      loadings * loadings.transpose() + 0.5 * Eigen::MatrixXd::Identity(kItems, kItems);
  for (const Eigen::Index known : {1, 7, 150}) {
    SparseRows history{kItems};
    Eigen::VectorXd residuals(known);
    for (Eigen::Index item = 0; item < known; ++item) {
      history.Add(item, static_cast<float>(1 + item * item % 5));
      residuals[item] = (history.values.back() - 3) / 2 - means[item];
    }
    history.Add(kItems - 1, NAN);
    history.EndRow();
    Matrix features(1, 4);
    tastes.Features(history.view(), features.view(), {});
    const double expected =
        means[kItems - 1] +
        covariance.row(kItems - 1)
            .head(known)
            .dot(covariance.topLeftCorner(known, known).ldlt().solve(residuals));
    EXPECT_NEAR(tastes.Predict(features.row(0), kItems - 1), 3 + 2 * expected, 1e-3) << known;
  }
}

TEST(Ratings, TheDirectionsAreThoseOfTheDenseRows) {
  const SparseRows ratings = RandomRatings(90, 40, 1);
  ChoiceTrainer trainer(40, 3, RandomKey(1));
  trainer.Use(ratings.view());
  for (int pass = 0; pass < 5; ++pass) trainer.Pass({});
  const Choices choices = trainer.Result(1);

  Eigen::MatrixXf rows = Eigen::MatrixXf::Zero(90, 40);
  ratings.view().ForEach([&](size_t person, size_t item, float /*rating*/) {
    const float count = ratings.offsets[person + 1] - ratings.offsets[person];
    rows(person, item) = choices.scales[item] / std::pow(count, 0.25F);
  });
  const Eigen::MatrixXf directions =
      AsEigen(choices.weights.view()).array().colwise() / AsArray(choices.scales);
  const Eigen::MatrixXf grown = rows.transpose() * (rows * directions);
  // Three genres give three directions that stand far above the rest.
  for (Eigen::Index k = 0; k < 3; ++k) {
    EXPECT_NEAR(directions.col(k).norm(), 1, 1e-3);
    EXPECT_GT(directions.col(k).dot(grown.col(k).normalized()), 0.9999);
    EXPECT_GT(grown.col(k).norm(), 0.1 * grown.col(0).norm());
  }
}

TEST(Ratings, AShortListIsTheStartOfTheWholeOrderOnAnyThreads) {
  const SparseRows ratings = RandomRatings(400, 300, 2);
  const RatingsTask task{ratings.view(), {}, true, {.hidden_units = 12, .epochs = 3}};
  const auto ignore = [](const TrainingProgress& /*progress*/) {};
  ThreadPool pool(3);
  const auto alone = TrainOnRatings(task, ignore, {}).machine->Recommend(ratings.view(), 300, {});
  const auto shared = TrainOnRatings(task, ignore, Execution(&pool))
                          .machine->Recommend(ratings.view(), 5, Execution(&pool));
  for (size_t person = 0; person < ratings.rows(); ++person) {
    ASSERT_EQ(alone[person].size(), 300 - (ratings.offsets[person + 1] - ratings.offsets[person]));
    for (size_t rank = 0; rank < 5; ++rank)
      ASSERT_EQ(shared[person][rank].item, alone[person][rank].item);
  }
}

}  // namespace
}  // namespace rbm::test
