// One suite for every allowed pairing of unit types.

#include "core/evaluate/exact.h"
#include "core/evaluate/fit.h"
#include "core/evaluate/missing.h"
#include "core/evaluate/partition.h"
#include "core/model/anomalies.h"
#include "core/model/queries.h"
#include "core/model/training.h"
#include "core/sample/clamping.h"
#include "core/sample/mode_jumps.h"
#include "core/sample/sampling.h"
#include "core/train/optimizer/gradient.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/quadrature.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

// A letter for each variable. Categorical, exclusive and ordered ones have three units.
Layer LayerSpelled(std::string_view letters) {
  Layer layer;
  for (const char letter : letters) {
    layer.Append(static_cast<UnitType>(std::string_view(" bgcrxo").find(letter)),
                 std::string_view("cxo").find(letter) == letters.npos ? 1 : 3);
  }
  return layer;
}

class Pairing : public testing::TestWithParam<std::string> {
 protected:
  static Rbm MakeRbm() {
    const std::string& spelled = GetParam();
    const size_t split = spelled.find('_');
    const Layer hidden = LayerSpelled(spelled.substr(split + 1));
    return RandomRbm(LayerSpelled(spelled.substr(0, split)), hidden, hidden.binary() ? 1.1 : 0.7,
                     11);
  }

  States Draw(size_t count, uint64_t seed, size_t temperatures = 0) const {
    States states = rbm.visible.MakeStates(count);
    SamplerOf(model, 40, temperatures, RandomKey(seed))->Sample(0, {}, states.view(), {});
    return states;
  }

  // Rows of the model with the variables that `pattern` has a bit for missing.
  Matrix WithHoles(size_t count, size_t pattern) const {
    Matrix rows = ToMatrix(Draw(count, 5).view());
    for (size_t r = 0; r < count; ++r) {
      for (size_t v = 0; v < variables.size(); ++v) {
        if (((pattern >> v) & 1) != 0)
          std::fill_n(&rows(r, variables[v].first), variables[v].size, NAN);
      }
    }
    return rows;
  }

  // The first two moments of the rows are those of `truth`.
  static void ExpectMoments(RowsView rows, const Quadrature& truth) {
    for (size_t u = 0; u < rows.cols(); ++u) {
      std::vector<double> values(rows.rows());
      std::vector<double> squares(rows.rows());
      for (size_t r = 0; r < rows.rows(); ++r) squares[r] = std::pow(values[r] = rows.At(r, u), 2);
      EXPECT_NEAR(Mean(values).value, truth.mean(Side::kVisible)[u],
                  4.5 * Mean(values).standard_error + 1e-3)
          << u;
      EXPECT_NEAR(Mean(squares).value, truth.visible_squares()[u],
                  4.5 * Mean(squares).standard_error + 1e-3)
          << u;
    }
  }

  const Model model = ModelOf(MakeRbm());
  const Rbm rbm = RbmOf(model);
  const Layer base = BaseLayer(RbmOf(model), {});
  const TemperedRbm path{rbm, base};
  const std::vector<Group> variables = rbm.visible.Variables();
};

INSTANTIATE_TEST_SUITE_P(Of, Pairing,
                         testing::Values("bbb_bbb", "ccc_bbb", "gg_bbb", "cgbb_bbb", "bbbb_gg",
                                         "cbc_gg", "bbbb_rr", "cbc_rr", "xob_bbb", "oxg_bbb",
                                         "xoo_gg"),
                         [](const auto& spelled) { return spelled.param; });

TEST_P(Pairing, TheExactSumAndAisGiveLogZ) {
  const double truth = Quadrature(rbm).log_sum();
  EXPECT_NEAR(ExactLogPartition(rbm), truth, 1e-4);
  const auto [forward, reverse] = TwoWayAis(path, Draw(300, 1).view(), 300, {}, RandomKey(1));
  EXPECT_NEAR(LogMeanExp(forward.estimates).value, truth, 0.04);
  EXPECT_NEAR(Mean(reverse.estimates).value, truth, 0.07);
}

TEST_P(Pairing, FreeEnergiesAndFeaturesAgreeWithTheJoint) {
  const States states = Draw(10, 1);
  const Matrix rows = ToMatrix(states.view());
  Matrix features(10, rbm.hidden.size());
  Infer(rbm, Side::kHidden, states.view(), {.means = features.view()});
  const std::vector<double> energies = FreeEnergy(rbm, Side::kVisible, states.view());
  for (size_t r = 0; r < 10; ++r) {
    const Quadrature truth(rbm, rows.row(r));
    EXPECT_NEAR(-energies[r], truth.log_sum(), 2e-4);
    for (size_t j = 0; j < features.cols(); ++j)
      EXPECT_NEAR(features(r, j), truth.mean(Side::kHidden)[j], 2e-4);
  }
}

TEST_P(Pairing, SamplesHaveTheExactMoments) {
  const Quadrature truth(rbm);
  ExpectMoments(Draw(10'000, 1).view(), truth);
  ExpectMoments(Draw(4000, 2, 3).view(), truth);
}

TEST_P(Pairing, HolesAreSummedOut) {
  for (const size_t pattern : {1, 2, 3, 6, 15}) {
    SCOPED_TRACE(pattern);
    const Matrix row = WithHoles(1, pattern);
    Matrix hidden(1, rbm.hidden.size());
    Matrix filled(1, rbm.visible.size());
    double energy = 0;
    Marginalize(path, {}, row.view(),
                {.hidden_means = hidden.view(),
                 .expectations = filled.view(),
                 .free_energies = {&energy, 1}});
    const Quadrature truth(rbm, row.row(0));
    const bool estimated = std::ranges::any_of(
        variables, [&](const Group& v) { return !v.discrete() && std::isnan(row(0, v.first)); });
    const double tolerance = estimated ? 0.2 : 2e-4;
    EXPECT_NEAR(-energy, truth.log_sum(), tolerance);
    for (size_t j = 0; j < hidden.cols(); ++j)
      EXPECT_NEAR(hidden(0, j), truth.mean(Side::kHidden)[j], tolerance / 2);
    for (size_t i = 0; i < filled.cols(); ++i)
      EXPECT_NEAR(filled(0, i), truth.mean(Side::kVisible)[i], tolerance);
  }
}

TEST_P(Pairing, ClampedChainsAndConditionalDrawsFollowTheConditional) {
  const Matrix row = WithHoles(1, 3);
  const Quadrature truth(rbm, row.row(0));
  ClampedChains chains(path, {row.row(0).data(), 5000, row.cols(), 0}, {RandomKey(1)});
  EXPECT_NEAR(LogMeanExp(chains.Anneal(30)).value, truth.log_sum(), 0.03);
  for (int step = 0; step < 30; ++step) chains.Step();
  ExpectMoments(chains.visible(), truth);
  ExpectMoments(Realize(model, SpreadRows(row.view(), 1000).view(), RandomKey(2)).view(), truth);
}

TEST_P(Pairing, AUnitThatIsKnownToBeOffIsNeverDrawn) {
  Matrix row = WithHoles(1, 15);
  for (const Group& variable : variables) {
    if (variable.discrete()) row(0, variable.first + variable.size / 2) = 0;
  }
  const Quadrature truth(rbm, row.row(0));
  ClampedChains chains(path, {row.row(0).data(), 5000, row.cols(), 0}, {RandomKey(1)});
  EXPECT_NEAR(LogMeanExp(chains.Anneal(60)).value, truth.log_sum(), 0.04);
  for (int step = 0; step < 30; ++step) chains.Step();
  ExpectMoments(chains.visible(), truth);
  if (!rbm.visible.discrete()) return;
  EXPECT_NEAR(-model.machine->density()->FreeEnergies(row.view(), {}, 0, {})[0], truth.log_sum(),
              2e-4);
}

// The rows are nothing like the model's, so jumps without the right rule would show.
TEST_P(Pairing, JumpsLeaveTheDistributionAsItIs) {
  States visible = Draw(10'000, 1);
  States hidden = rbm.hidden.MakeStates(visible.rows());
  Infer(rbm, Side::kHidden, visible.view(), {.states = hidden.view(), .key = RandomKey(2)});
  const States rows = SpreadRows(Draw(2, 3).view(), 4);
  for (size_t round = 0; round < 5; ++round)
    EXPECT_GT(OfferJumps(rbm, rows.view(), hidden.view(), RandomKey(4).With(round)), 0.05);
  Infer(rbm, Side::kVisible, hidden.view(), {.states = visible.view(), .key = RandomKey(5)});
  ExpectMoments(visible.view(), Quadrature(rbm));
}

TEST_P(Pairing, EachVariablesConditionalIsExact) {
  const Matrix rows = WithHoles(3, 0);
  const Conditionals found = ConditionalsOf(rbm, rows.view());
  for (size_t v = 0; v < variables.size(); ++v) {
    const Matrix without = WithHoles(3, size_t{1} << v);
    for (size_t r = 0; r < 3; ++r) {
      EXPECT_NEAR(
          found.log_probabilities(r, v),
          Quadrature(rbm, rows.row(r)).log_sum() - Quadrature(rbm, without.row(r)).log_sum(), 1e-3);
    }
  }
}

TEST_P(Pairing, TheGradientIsTheDifferenceOfMoments) {
  constexpr size_t kSamples = 40'000;
  States rows = Draw(1 + kSamples, 1);
  Matrix hidden(rows.rows(), rbm.hidden.size());
  Infer(rbm, Side::kHidden, rows.view(), {.means = hidden.view()});
  Gradient gradient(rbm.visible.size(), rbm.hidden.size());
  ComputeGradient(rows.view(), 1, hidden, gradient);
  const Quadrature data(rbm, ToMatrix(rows.view().Slice(0, 1)).row(0));
  const Quadrature all(rbm);
  for (size_t i = 0; i < rbm.visible.size(); ++i) {
    EXPECT_NEAR(gradient.visible[i], data.mean(Side::kVisible)[i] - all.mean(Side::kVisible)[i],
                0.04);
    if (!rbm.visible.discrete()) {
      EXPECT_NEAR(gradient.precision[i], (all.visible_squares()[i] - data.visible_squares()[i]) / 2,
                  0.08);
    }
    for (size_t j = 0; j < rbm.hidden.size(); ++j) {
      const size_t at = i * rbm.hidden.size() + j;
      EXPECT_NEAR(gradient.weights(i, j), data.products()[at] - all.products()[at], 0.04);
    }
  }
}

TEST_P(Pairing, TrainingOnRowsWithHolesComesCloseToTheirSource) {
  Matrix rows = ToMatrix(Draw(4000, 1).view());
  for (size_t r = 0; r < rows.rows(); r += 2) {
    const Group& hole = variables[r / 2 % variables.size()];
    std::fill_n(&rows(r, hole.first), hole.size, NAN);
  }
  const TrainingOptions options{.hidden_units = 4,
                                .hidden_type = rbm.hidden.AllGroups()[0].type,
                                .epochs = 60,
                                .valid_fraction = 0,
                                .learning_rate = 0.02F,
                                .gibbs_steps = 3};
  const Rbm learned =
      RbmOf(Train({.train = RowSet(rows.view(), rbm.visible), .options = options}).model);
  const States unseen = Draw(10'000, 2);
  const auto likelihood = [&](const Rbm& of) {
    return -Mean(FreeEnergy(of, Side::kVisible, unseen.view())).value - ExactLogPartition(of);
  };
  EXPECT_GT(likelihood(learned), likelihood(rbm) - 0.025);
}

TEST(UnitTypes, RealValuesOnBothSidesAreRefused) {
  for (const char* hidden : {"g", "r"})
    EXPECT_REJECTED("no proper distribution",
                    RandomRbm(LayerSpelled("bg"), LayerSpelled(hidden), 0.1));
}

TEST(UnitTypes, RectifiedUnitsStayRightFarFromZero) {
  const Layer layer = LayerSpelled("r");
  for (const float field : {-1e4F, -11.1F, -10.9F, -6.0F, 1e4F}) {
    const double mean =
        field > 0 ? field : -1 / field + 2 / std::pow(field, 3) - 10 / std::pow(field, 5);
    Matrix means(20'000, 1);
    Matrix states(20'000, 1);
    layer.Activate({&field, 20'000, 1, 0}, {.means = means.view(), .states = states.view()});
    double sum = 0;
    for (size_t r = 0; r < states.rows(); ++r) sum += states(r, 0);
    EXPECT_NEAR(means(0, 0) / mean, 1, 2e-3) << field;
    EXPECT_NEAR(sum / states.rows() / mean, 1, 0.03) << field;
    EXPECT_TRUE(std::isfinite(layer.LogNormalizer({&field, 1})));
  }
}

TEST(UnitTypes, TheVarianceIsLearnedAndStaysPositive) {
  // The first column has two tight clusters. The second has two values and nothing between.
  const Layer layer = LayerSpelled("gg");
  Matrix rows(1000, 2);
  for (size_t r = 0; r < 1000; ++r) {
    rows(r, 1) = r % 2 == 0 ? 1 : -1;
    rows(r, 0) = static_cast<float>(rows(r, 1) + 0.25 * RandomKey(r).Normal());
  }
  const Rbm rbm = RbmOf(Train({.train = RowSet(rows.view(), layer),
                               .options = {.hidden_units = 1,
                                           .epochs = 600,
                                           .valid_fraction = 0,
                                           .gibbs_steps = 5,
                                           .weight_decay = 0}})
                            .model);
  EXPECT_NEAR(1 / std::sqrt(rbm.visible.precision[0]), 0.25, 0.05);
  EXPECT_GT(rbm.visible.precision[1], 20);
  EXPECT_LE(rbm.visible.precision[1], 401);
}

TEST(Anomalies, OfTheModelsOwnRowsAreSpreadEvenly) {
  Model model = ModelOf(RandomRbm(LayerSpelled("cgbg"), LayerSpelled("bbb"), 1));
  States rows = RbmOf(model).visible.MakeStates(4000);
  SamplerOf(model, 40, 0, RandomKey(1))->Sample(0, {}, rows.view(), {});
  RankAgainst(rows.view().Slice(0, 2000), model);
  rows.view().floats().row(2000)[5] = 30;
  const std::vector<Anomaly> found = FindAnomalies(model, rows.view().Slice(2000, 2000), {}, 2);
  EXPECT_EQ(found[0].percentile, 100);
  EXPECT_EQ(found[0].causes[0].column, 5U);
  EXPECT_NEAR(
      std::ranges::count_if(found, [](const Anomaly& anomaly) { return anomaly.percentile > 90; }),
      200, 60);
}

}  // namespace
}  // namespace rbm::test
