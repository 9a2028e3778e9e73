#include "core/evaluate/diagnosis.h"
#include "core/evaluate/exact.h"
#include "core/evaluate/fit.h"
#include "core/evaluate/partition.h"
#include "core/model/queries.h"
#include "core/sample/sampling.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

TEST(Ais, ShortRunsErrInOppositeDirectionsButForwardWeightsAreUnbiased) {
  const Rbm rbm = RandomRbm(8, 6, 2);
  const Joint joint(rbm);
  const Layer base = RandomRbm(8, 1, 1, 7).visible;
  const auto [forward, reverse] =
      TwoWayAis({rbm, base}, joint.Draw(5000, 1).view(), 25, {}, RandomKey(1));
  EXPECT_LT(Mean(forward.estimates).value, joint.log_partition() - 0.1);
  EXPECT_GT(Mean(reverse.estimates).value, joint.log_partition() + 0.1);
  EXPECT_NEAR(LogMeanExp(forward.estimates).value, joint.log_partition(), 0.06);
}

TEST(Ais, TheIntervalCoversTheExactValue) {
  const Rbm rbm = RandomRbm(40, 12, 0.8);
  const Layer base = BaseLayer(rbm, {});
  const double exact = ExactLogPartition(rbm);
  for (uint64_t seed = 0; seed < 2; ++seed) {
    const LogPartition estimate =
        EstimatePartition({rbm, base}, RandomBits(10, 40, 0.5).view(), RandomKey(seed));
    EXPECT_NEAR(estimate.value, exact, 0.1);
    EXPECT_LT(estimate.low, exact);
    EXPECT_GT(estimate.high, exact);
    EXPECT_TRUE(estimate.reliable);
  }
}

TEST(Ais, AnnealsLongerAndThenAdmitsThatItCannotTell) {
  // Two modes behind a barrier that no run crosses, and rows from the far lighter one.
  constexpr size_t kUnits = 8;
  Matrix weights(kUnits, kUnits);
  for (size_t i = 0; i < kUnits; ++i) std::ranges::fill(weights.row(i), 1e7F);
  const Layer bias{std::vector<float>(kUnits, -3.9e7F)};
  const Rbm rbm(weights, bias, bias);
  const Layer base{std::vector<float>(kUnits)};
  const LogPartition estimate =
      EstimatePartition({rbm, base}, BitMatrix(4, kUnits).view(), RandomKey(1), {}, 100'000);
  EXPECT_FALSE(estimate.reliable);
  EXPECT_GT(estimate.steps, 60'000U);
}

TEST(Fit, ReconstructionErrorOfAModelThatAlwaysSaysOneHalf) {
  const Model model = ModelOf(RandomRbm(6, 3, 0));
  const BitMatrix rows = RandomBits(70, 6, 0.3);
  Matrix reconstruction(70, 6);
  model.machine->Reconstruct(rows.view(), reconstruction.view(), {});
  EXPECT_NEAR(SquaredError(model.visible(), rows.view(), reconstruction.view()), 70 * 6 * 0.25,
              1e-4);
}

TEST(Diagnosis, CountsDeadAndSaturatedUnits) {
  Rbm rbm = RandomRbm(10, 8, 0.5);
  const BitMatrix rows = RandomBits(50, 10, 0.5);
  EXPECT_TRUE(DiagnoseUnits(rbm, rows.view()).empty());
  rbm.hidden.bias[0] = rbm.hidden.bias[1] = -30;
  rbm.hidden.bias[2] = 30;
  const std::vector<Diagnosis> found = DiagnoseUnits(rbm, rows.view());
  ASSERT_EQ(found.size(), 2U);
  EXPECT_TRUE(found[0].message.starts_with("2 of 8 hidden units are dead"));
  EXPECT_TRUE(found[1].message.starts_with("1 of 8 hidden units are saturated"));
}

TEST(Conditionals, ManyRowsAtOnceGiveWhatEachGivesAlone) {
  // The larger spread has units whose weights are too large to share their exponentials.
  for (const double spread : {0.3, 5.0}) {
    const Rbm rbm = RandomRbm(20, 37, spread);
    const BitMatrix rows = RandomBits(40, 20, 0.4);
    const Conditionals together = ConditionalsOf(rbm, rows.view(), {});
    for (size_t r = 0; r < rows.rows(); ++r) {
      const Conditionals alone = ConditionalsOf(rbm, rows.view().Slice(r, 1), {});
      EXPECT_LT(LargestDifference(alone.log_probabilities.view(),
                                  together.log_probabilities.view().Slice(r, 1)),
                1e-3 * spread);
    }
  }
}

}  // namespace
}  // namespace rbm::test
