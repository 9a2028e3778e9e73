#include "core/evaluate/exact.h"
#include "tests/support/expect.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

class SmallModel : public testing::TestWithParam<std::pair<size_t, size_t>> {
 protected:
  const Rbm rbm = RandomRbm(GetParam().first, GetParam().second, 1.2);
  const Joint joint{rbm};
};

INSTANTIATE_TEST_SUITE_P(OfShape, SmallModel,
                         testing::Values(std::pair{1, 1}, std::pair{3, 7}, std::pair{6, 4}));

TEST_P(SmallModel, HasTheEnergyOfTheFormula) {
  const BitMatrix visible = RandomBits(50, rbm.visible.size(), 0.5, 1);
  const BitMatrix hidden = RandomBits(50, rbm.hidden.size(), 0.5, 2);
  const std::vector<double> energies = Energy(rbm, visible.view(), hidden.view());
  for (size_t r = 0; r < 50; ++r) {
    EXPECT_NEAR(energies[r], joint.Energy(visible.view().row(r)[0], hidden.view().row(r)[0]), 1e-5);
  }
}

TEST_P(SmallModel, BothMarginalsAgreeWithTheJointAndSumToOne) {
  const double log_partition = ExactLogPartition(rbm);
  EXPECT_NEAR(log_partition, joint.log_partition(), 1e-5);
  for (const Side side : {Side::kVisible, Side::kHidden}) {
    const std::vector<double> energies =
        FreeEnergy(rbm, side, AllStates(rbm.layer(side).size()).view());
    double total = 0;
    for (size_t state = 0; state < energies.size(); ++state) {
      EXPECT_NEAR(-energies[state] - log_partition, std::log(joint.marginal(side)[state]), 1e-5);
      total += std::exp(-energies[state] - log_partition);
    }
    EXPECT_NEAR(total, 1, 1e-5);
  }
}

TEST_P(SmallModel, BothConditionalsAgreeWithTheJoint) {
  for (const Side target : {Side::kVisible, Side::kHidden}) {
    const BitMatrix given = AllStates(rbm.layer(Opposite(target)).size());
    Matrix chances(given.rows(), rbm.layer(target).size());
    Infer(rbm, target, given.view(), {.means = chances.view()});
    for (size_t known = 0; known < given.rows(); ++known) {
      for (size_t state = 0; state < joint.marginal(target).size(); ++state) {
        double product = 1;
        for (size_t u = 0; u < chances.cols(); ++u) {
          product *= ((state >> u) & 1) != 0 ? chances(known, u) : 1 - chances(known, u);
        }
        const double both = target == Side::kHidden ? joint.Probability(known, state)
                                                    : joint.Probability(state, known);
        ASSERT_NEAR(product, both / joint.marginal(Opposite(target))[known], 1e-5);
      }
    }
  }
}

TEST_P(SmallModel, TakesProbabilitiesAsTheyAre) {
  const Matrix rows = RandomFloats(1, rbm.visible.size());
  Matrix features(1, rbm.hidden.size());
  double free_energy = 0;
  for (size_t j = 0; j < features.cols(); ++j) {
    const double field = Field(rbm.weights, rbm.hidden.bias, rows.view(), 0, j);
    features(0, j) = static_cast<float>(Sigmoid(field));
    free_energy -= std::log1p(std::exp(field));
  }
  Matrix reconstruction(1, rows.cols());
  Infer(rbm, Side::kVisible, features.view(), {.means = reconstruction.view()});
  for (size_t i = 0; i < rows.cols(); ++i) {
    EXPECT_NEAR(reconstruction(0, i),
                Sigmoid(Field(rbm.transposed, rbm.visible.bias, features.view(), 0, i)), 1e-5);
    free_energy -= rbm.visible.bias[i] * rows(0, i);
  }
  EXPECT_NEAR(FreeEnergy(rbm, Side::kVisible, rows.view())[0], free_energy, 1e-5);
}

TEST(ExactSum, ReachesTwentyFiveUnitsAndNoFurther) {
  Rbm rbm = RandomRbm(26, 25, 1);
  rbm = Rbm(Matrix(26, 25), rbm.visible, rbm.hidden);
  ThreadPool pool(2);
  EXPECT_NEAR(
      ExactLogPartition(rbm, Execution(&pool)),
      rbm.visible.LogNormalizer(rbm.visible.bias) + rbm.hidden.LogNormalizer(rbm.hidden.bias),
      1e-4);
  EXPECT_REJECTED("at most 25", ExactLogPartition(RandomRbm(26, 26, 1)));
}

}  // namespace
}  // namespace rbm::test
