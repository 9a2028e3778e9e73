#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"
#include "core/evaluate/mixture_ais.h"
#include "core/evaluate/mode_weights.h"
#include "core/model/online_update.h"
#include "core/sample/clustering.h"
#include "core/sample/mode_jumps.h"
#include "core/train/loop/mode_balance.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

constexpr size_t kUnits = 64;
constexpr size_t kModes = 5;
constexpr std::array<float, kModes> kShares{0.4F, 0.3F, 0.17F, 0.1F, 0.03F};
constexpr std::array<float, kModes> kUnevenWeights{0.001F, 0.6F, 0.02F, 0.079F, 0.3F};

// Each hidden unit stands for one mode, which no chain ever leaves. The later ones are narrower.
struct Planted {
  explicit Planted(const std::array<float, kModes>& mode_weights) {
    Matrix weights(kUnits, kModes);
    Layer hidden = UniformLayer(UnitType::kBinary, kModes);
    for (size_t k = 0; k < kModes; ++k) {
      // All other hidden states are then some 20 nats lighter.
      hidden.bias[k] = 25 + std::log(mode_weights[k]);
      for (size_t u = 0; u < kUnits; ++u) {
        weights(u, k) = (patterns.view().Get(k, u) ? 1 : -1) * (3 + 0.5F * k);
        hidden.bias[k] -= std::log((1 + std::exp(weights(u, k))) / 2);
      }
    }
    rbm = {std::move(weights), UniformLayer(UnitType::kBinary, kUnits), hidden};
  }

  // In the shares `kShares`, whatever the modes weigh.
  States Rows(size_t count) const {
    const std::vector<double> shares(kShares.begin(), kShares.end());
    BitMatrix hidden(count, kModes);
    for (size_t r = 0; r < count; ++r) hidden.view().Set(r, Pick(shares, RandomKey(r).Uniform()));
    States rows = rbm.visible.MakeStates(count);
    Infer(rbm, Side::kVisible, hidden.view(), {.states = rows.view(), .key = RandomKey(3)});
    return rows;
  }

  size_t ModeOf(RowsView rows, size_t row) const {
    std::array<double, kModes> distances{};
    for (size_t k = 0; k < kModes; ++k) {
      for (size_t u = 0; u < kUnits; ++u)
        distances[k] += std::abs(rows.At(row, u) - RowsView(patterns.view()).At(k, u));
    }
    return std::ranges::min_element(distances) - distances.begin();
  }

  template <typename Weights>
  std::array<double, kModes> ByMode(const Mixture& clusters, const Weights& weights) const {
    std::array<double, kModes> sums{};
    for (size_t k = 0; k < clusters.size(); ++k)
      sums[ModeOf(clusters.means.view(), k)] += weights[k];
    return sums;
  }

  std::vector<double> ExactWeights() const {
    BitMatrix hidden(kModes, kModes);
    for (size_t k = 0; k < kModes; ++k) hidden.view().Set(k, k);
    std::vector<double> weights = FreeEnergy(rbm, Side::kHidden, hidden.view());
    const double log_partition = ExactLogPartition(rbm);
    for (double& weight : weights) weight = std::exp(-weight - log_partition);
    return weights;
  }

  Mixture Clusters() const { return FitMixture(rbm.visible, Rows(3000).view(), RandomKey(1)); }

  BitMatrix patterns = RandomBits(kModes, kUnits, 0.5);
  Rbm rbm;
};

TEST(Clusters, KeepASmallPopulationAndNoSingleRow) {
  const Planted planted(kShares);
  Matrix rows = ToMatrix(planted.Rows(1000).view());
  std::ranges::fill(rows.row(0), 1.0F);
  const Mixture clusters = FitMixture(planted.rbm.visible, rows.view(), RandomKey(1));
  const auto shares = planted.ByMode(clusters, clusters.shares);
  for (size_t k = 0; k < kModes; ++k) EXPECT_NEAR(shares[k] / kShares[k], 1, 0.3) << k;
  EXPECT_GE(std::ranges::min(clusters.shares), 0.01F);
  for (size_t k = 0; k < clusters.size(); ++k)
    EXPECT_LT(std::ranges::min(clusters.means.row(k)), 0.3F);
  EXPECT_TRUE(FitMixture(planted.rbm.visible, rows.view().Slice(0, 9), RandomKey(1)).empty());
}

std::array<double, kModes> SharesOfSamples(const Planted& planted, const Model& model) {
  States samples = planted.rbm.visible.MakeStates(2000);
  SamplerOf(model, 20, 0, RandomKey(1))->Sample(0, {}, samples.view(), {});
  std::array<double, kModes> shares{};
  for (size_t r = 0; r < samples.rows(); ++r)
    shares[planted.ModeOf(samples.view(), r)] += 1.0 / 2000;
  return shares;
}

TEST(ModeSearch, AnImportedModelIsSampledByItsOwnWeights) {
  const Planted planted(kUnevenWeights);
  const auto shares = SharesOfSamples(planted, ModelOf(planted.rbm));
  for (size_t k = 0; k < kModes; ++k) EXPECT_NEAR(shares[k], kUnevenWeights[k], 0.08) << k;
}

TEST(ModeSearch, AModelThatKnowsItsRowsMeansIsSampledInTheirShares) {
  const Planted planted(kUnevenWeights);
  const std::vector<float> means = RowSet(planted.Rows(3000).view(), planted.rbm.visible).Means();
  const auto shares = SharesOfSamples(planted, ModelOf(planted.rbm, {}, means));
  for (size_t k = 0; k < kModes; ++k) EXPECT_NEAR(shares[k], kShares[k], 0.04) << k;
}

// The chains begin in the rows' shares, and no Gibbs step would take one to another mode.
TEST(Jumps, BringChainsToTheModesOwnWeights) {
  const Planted planted(kUnevenWeights);
  const States rows = planted.Rows(2000);
  States hidden = planted.rbm.hidden.MakeStates(rows.rows());
  Infer(planted.rbm, Side::kHidden, rows.view(), {.states = hidden.view()});
  for (size_t round = 0; round < 100; ++round)
    OfferJumps(planted.rbm, rows.view().Slice(10 * round, 100), hidden.view(), RandomKey(round));
  const std::vector<float> shares = RowSet(hidden.view(), planted.rbm.hidden).Means();
  for (size_t k = 0; k < kModes; ++k) EXPECT_NEAR(shares[k], kUnevenWeights[k], 0.05) << k;
}

TEST(TrajectoryTempering, ChainsFollowTheWeightsOfModesThatTheyCannotLeave) {
  Planted planted(kShares);
  States chains = planted.Rows(500);
  Trajectory trajectory;
  trajectory.Start(planted.rbm, planted.Rows(5000).view(), chains.rows());
  for (size_t step = 0; step < 300; ++step) {
    if (step < 200) planted.rbm.hidden.bias[4] += 0.02F;
    trajectory.Swap(planted.rbm, chains.view(), 1, RandomKey(step));
  }
  std::array<double, kModes> shares{};
  for (size_t r = 0; r < chains.rows(); ++r) shares[planted.ModeOf(chains.view(), r)] += 1.0 / 500;
  EXPECT_GT(planted.ExactWeights()[4], 0.6);
  for (size_t k = 0; k < kModes; ++k) EXPECT_NEAR(shares[k], planted.ExactWeights()[k], 0.08) << k;
}

TEST(Clusters, OfFarOutliersCanBeStored) {
  const Columns columns{{{.name = "x", .type = ColumnType::kGaussian}}};
  const auto machine = std::make_shared<RbmMachine>(
      RandomRbm(LayerOf(columns, 0), UniformLayer(UnitType::kBinary, 2), 1));
  Matrix rows(15, 1);
  rows(0, 0) = 1e9F;
  machine->set_clusters(FitMixture(machine->visible(), rows.view(), RandomKey(1)));
  EXPECT_EQ(ParseModel(SerializeModel({machine, columns}, "")).model.machine->clusters().size(),
            1U);
}

TEST(MixtureAis, ForwardWeightsAreUnbiasedForEveryTypeOfUnit) {
  Layer mixed = UniformLayer(UnitType::kGaussian, 2);
  mixed.Append(UnitType::kCategorical, 3);
  mixed.Append(UnitType::kBinary, 2);
  const Layer bits = UniformLayer(UnitType::kBinary, 5);
  for (const Rbm& rbm : {RandomRbm(bits, bits, 1.5), RandomRbm(mixed, bits, 0.7),
                         RandomRbm(bits, UniformLayer(UnitType::kGaussian, 3), 0.5),
                         RandomRbm(bits, UniformLayer(UnitType::kRectified, 3), 0.5)}) {
    const Layer base = BaseLayer(rbm, {});
    States rows = rbm.visible.MakeStates(4000);
    AnnealFromBase({rbm, base}, 50, {RandomKey(1)}, rows.view());
    const Mixture clusters = FitMixture(rbm.visible, rows.view(), RandomKey(2));
    const auto [forward, reverse] =
        TwoWayAis(MixturePath(rbm, clusters), rows.view(), 25, {}, RandomKey(3));
    const double exact = ExactLogPartition(rbm);
    EXPECT_NEAR(LogMeanExp(forward.estimates).value, exact, 0.04);
    EXPECT_LT(Mean(forward.estimates).value, exact);
    EXPECT_GT(Mean(reverse.estimates).value, exact);
  }
}

TEST(MixtureAis, FindsTheMassThatCoolingFromOneBaseMisses) {
  const Planted planted(kUnevenWeights);
  const States rows = planted.Rows(2000);
  const Layer base = BaseLayer(planted.rbm, {});
  const double exact = ExactLogPartition(planted.rbm);
  const LogPartition estimate =
      EstimatePartitionOfAllModes({planted.rbm, base}, rows.view(), RandomKey(1));
  EXPECT_TRUE(estimate.reliable);
  EXPECT_NEAR(estimate.value, exact, 0.2);
  EXPECT_LT(estimate.low, exact);
  EXPECT_GT(estimate.high, exact);
}

TEST(ModeWeights, AgreeWithExactSums) {
  const Planted planted(kUnevenWeights);
  const Mixture clusters = planted.Clusters();
  const ModeWeights found =
      EstimateModeWeights({planted.rbm, clusters}, planted.Rows(3000).view(), 5e5, RandomKey(1));
  const auto weights = planted.ByMode(clusters, found.weights);
  const std::vector<double> exact = planted.ExactWeights();
  double cost = 0;
  for (size_t k = 0; k < kModes; ++k) {
    EXPECT_NEAR(std::log(weights[k] / exact[k]), 0, std::log(1.5)) << k;
    cost += kShares[k] * std::log(kShares[k] / exact[k]);
  }
  EXPECT_NEAR(found.cost, cost, 0.3);
}

TEST(ModeWeights, AreCorrectedByTheVisibleBiasesAlone) {
  Planted planted(kUnevenWeights);
  const Rbm before = planted.rbm;
  EXPECT_LT(
      BalanceModes(planted.rbm, planted.Clusters(), planted.Rows(3000).view(), 5e5, RandomKey(1)),
      0.2);
  const std::vector<double> exact = planted.ExactWeights();
  for (size_t k = 0; k < kModes; ++k)
    EXPECT_NEAR(std::log(exact[k] / kShares[k]), 0, std::log(1.5)) << k;
  EXPECT_TRUE(planted.rbm.weights == before.weights && planted.rbm.hidden == before.hidden);
}

TEST(ModeWeights, ThatAreRightStayAsTheyAre) {
  Planted planted(kShares);
  const Rbm before = planted.rbm;
  BalanceModes(planted.rbm, planted.Clusters(), planted.Rows(3000).view(), 5e5, RandomKey(1));
  EXPECT_TRUE(planted.rbm == before);
}

TEST(Holes, AreFilledFromTheModesThatTheKnownCellsPointTo) {
  const Planted planted(kShares);
  RbmMachine machine(planted.rbm);
  machine.set_clusters(planted.Clusters());
  constexpr size_t kKnown = 6;
  const RowsView patterns = planted.patterns.view();
  for (size_t mode = 0; mode < kModes; ++mode) {
    const Matrix row =
        AmongHoles(ToMatrix(patterns).view().Slice(mode, 1).Columns(0, kKnown), 0, kUnits);
    const auto chance = [&](size_t k, size_t u) {
      return 1 / (1 + std::exp(-planted.rbm.weights(u, k)));
    };
    std::vector<double> posterior;
    for (size_t k = 0; k < kModes; ++k) {
      posterior.push_back(std::log(kShares[k]));
      for (size_t u = 0; u < kKnown; ++u)
        posterior[k] += std::log(row(0, u) == 1 ? chance(k, u) : 1 - chance(k, u));
    }
    const double log_probability = Normalize(posterior);
    Matrix filled(1, kUnits);
    double energy = 0;
    machine.Complete(row.view(), {.expectations = filled.view(), .free_energies = {&energy, 1}},
                     {});
    EXPECT_NEAR(-energy - ExactLogPartition(planted.rbm), log_probability, 0.4) << mode;
    for (size_t u = kKnown; u < kUnits; ++u) {
      double expected = 0;
      for (size_t k = 0; k < kModes; ++k) expected += posterior[k] * chance(k, u);
      EXPECT_NEAR(filled(0, u), expected, 0.15) << mode << " " << u;
    }
  }
}

TEST(Online, TheClustersFollowTheStream) {
  const Planted planted(kShares);
  const Model start = UntrainedModel({}, planted.rbm.visible, planted.rbm.hidden, 1);
  OnlineTrainer trainer = StartOnline(start, true, {});
  const auto shares = [&] {
    const Mixture clusters = trainer.Current().clusters;
    return planted.ByMode(clusters, clusters.shares);
  };
  trainer.Add(planted.Rows(4000).view());
  for (size_t k = 0; k < kModes; ++k) EXPECT_NEAR(shares()[k], kShares[k], 0.025) << k;
  trainer.Add(SpreadRows(planted.patterns.view().Slice(4, 1), 4000).view());
  EXPECT_NEAR(shares()[4], 0.5, 0.06);
}

TEST(ModelFile, KeepsTheClustersAndRefusesImpossibleOnes) {
  const Planted planted(kShares);
  const auto file_with = [&](const Mixture& clusters) {
    const auto machine = std::make_shared<RbmMachine>(planted.rbm);
    machine->set_clusters(clusters);
    return SerializeModel({machine}, "");
  };
  const Mixture clusters = planted.Clusters();
  EXPECT_TRUE(ParseModel(file_with(clusters)).model.machine->clusters() == clusters);
  Mixture certain = clusters;
  certain.means(1, 2) = 1;
  EXPECT_REJECTED("malformed", ParseModel(file_with(certain)));
  Mixture uneven = clusters;
  uneven.shares[0] += 0.5F;
  EXPECT_REJECTED("malformed", ParseModel(file_with(uneven)));
}

}  // namespace
}  // namespace rbm::test
