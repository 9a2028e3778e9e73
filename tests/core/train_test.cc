#include <numeric>

#include "core/evaluate/exact.h"
#include "core/model/training.h"
#include "core/train/loop/monitor.h"
#include "core/train/optimizer/gradient.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

TrainedModel TrainOn(RowsView rows, const TrainingOptions& options,
                     const Execution& execution = {}) {
  const Layer layer = UniformLayer(UnitType::kBinary, rows.cols());
  return Train({.train = RowSet(rows, layer), .options = options}, {}, execution);
}

bool Has(const std::vector<Diagnosis>& diagnoses, Diagnosis::Kind kind) {
  return std::ranges::count(diagnoses, kind, &Diagnosis::kind) != 0;
}

double MeanActivity(const Rbm& rbm, RowsView rows) {
  Matrix features(rows.rows(), rbm.hidden.size());
  Infer(rbm, Side::kHidden, rows, {.means = features.view()});
  double sum = 0;
  for (size_t r = 0; r < rows.rows(); ++r)
    sum += std::accumulate(features.row(r).begin(), features.row(r).end(), 0.0);
  return sum / rows.rows() / features.cols();
}

// The samples are every state, each repeated in proportion to its exact probability.
TEST(Gradient, AgreesWithFiniteDifferences) {
  constexpr size_t kData = 7;
  const Rbm rbm = RandomRbm(4, 3, 0.7);
  const BitMatrix data = RandomBits(kData, 4, 0.5);
  std::vector<uint64_t> words(data.view().data, data.view().data + kData);
  const std::vector<double> chances = Joint(rbm).marginal(Side::kVisible);
  for (size_t state = 0; state < chances.size(); ++state)
    words.insert(words.end(), std::lround(chances[state] * 20'000), state);
  const ConstBitsView visible{words.data(), words.size(), 4};
  Matrix hidden(visible.rows, 3);
  Infer(rbm, Side::kHidden, visible, {.means = hidden.view()});
  Gradient gradient(4, 3);
  ComputeGradient(visible, kData, hidden, gradient);

  Rbm moved = rbm;
  const auto slope = [&](float& parameter) {
    constexpr float kStep = 1.0F / 128;
    const float centre = std::exchange(parameter, parameter + kStep);
    const double above = Joint(moved).MeanLogLikelihood(data.view());
    parameter = centre - kStep;
    const double below = Joint(moved).MeanLogLikelihood(data.view());
    parameter = centre;
    return (above - below) / (2 * kStep);
  };
  for (size_t i = 0; i < 4; ++i) {
    EXPECT_NEAR(gradient.visible[i], slope(moved.visible.bias[i]), 5e-4);
    for (size_t j = 0; j < 3; ++j)
      EXPECT_NEAR(gradient.weights(i, j), slope(moved.weights(i, j)), 5e-4);
  }
  for (size_t j = 0; j < 3; ++j) EXPECT_NEAR(gradient.hidden[j], slope(moved.hidden.bias[j]), 5e-4);
}

class Methods : public testing::TestWithParam<std::tuple<Sampler, Optimizer>> {};

INSTANTIATE_TEST_SUITE_P(Of, Methods,
                         testing::Combine(testing::Values(Sampler::kCd, Sampler::kPcd,
                                                          Sampler::kPt),
                                          testing::Values(Optimizer::kRmsProp, Optimizer::kSgd)));

TEST_P(Methods, ComeCloseToTheModelThatMadeTheData) {
  const Joint teacher(RandomRbm(8, 3, 2.5, 5));
  const BitMatrix unseen = teacher.Draw(5000, 2);
  const TrainedModel trained =
      TrainOn(teacher.Draw(3000, 1).view(), {.hidden_units = 6,
                                             .epochs = 100,
                                             .sampler = std::get<0>(GetParam()),
                                             .gibbs_steps = 3,
                                             .optimizer = std::get<1>(GetParam())});
  const double best = teacher.MeanLogLikelihood(unseen.view());
  const Rbm independent(
      Matrix(8, 1),
      LayerWithMeans(RbmOf(trained.model).visible, trained.model.machine->base_means()), {{0}});
  ASSERT_LT(Joint(independent).MeanLogLikelihood(unseen.view()), best - 0.25);
  EXPECT_GT(Joint(RbmOf(trained.model)).MeanLogLikelihood(unseen.view()), best - 0.06);
  EXPECT_EQ(trained.summary.swap_rates.size(), std::get<0>(GetParam()) == Sampler::kPt ? 9U : 0U);
}

TEST_P(Methods, GiveTheSameBitsOnAnyNumberOfThreads) {
  const Matrix rows = RandomFloats(250, 300);
  ThreadPool pool(3);
  for (const size_t hidden : {100, 500}) {
    TrainingOptions options{.hidden_units = hidden,
                            .epochs = 2,
                            .sampler = std::get<0>(GetParam()),
                            .gibbs_steps = 2,
                            .optimizer = std::get<1>(GetParam())};
    const Rbm alone = RbmOf(TrainOn(rows.view(), options).model);
    EXPECT_TRUE(alone == RbmOf(TrainOn(rows.view(), options, Execution(&pool)).model));
    options.seed = 1;
    EXPECT_FALSE(alone == RbmOf(TrainOn(rows.view(), options, Execution(&pool)).model));
  }
}

TEST(Training, DrawsProbabilitiesAfreshAtEachVisit) {
  // One fixed binarization of this single row would give rates of 0 and 1.
  const TrainedModel trained =
      TrainOn(MatrixOf({{0.3F, 0.8F}}).view(), {.hidden_units = 1, .epochs = 8000});
  const std::vector<double> chances = Joint(RbmOf(trained.model)).marginal(Side::kVisible);
  EXPECT_NEAR(chances[1] + chances[3], 0.3, 0.06);
  EXPECT_NEAR(chances[2] + chances[3], 0.8, 0.06);
  EXPECT_TRUE(trained.summary.binarized);
}

TEST(Training, RunsExactlyTheEpochsThatWereAskedFor) {
  const TrainedModel trained =
      TrainOn(NoisyPatterns(101, 12).view(), {.epochs = 7, .valid_fraction = 0, .batch_size = 50});
  EXPECT_EQ(trained.summary.updates, 21U);
  EXPECT_EQ(trained.summary.train_rows, 101U);
  EXPECT_EQ(trained.summary.chosen->epochs, 7);
}

TEST(Training, TheCurveIsCloseToTheExactLikelihood) {
  const BitMatrix rows = NoisyPatterns(600, 60);
  const TrainedModel trained =
      TrainOn(rows.view(), {.hidden_units = 20, .epochs = 150, .valid_fraction = 0});
  const double exact = -Mean(FreeEnergy(RbmOf(trained.model), Side::kVisible, rows.view())).value -
                       ExactLogPartition(RbmOf(trained.model));
  EXPECT_NEAR(trained.summary.chosen->train_log_likelihood, exact, 0.7);
}

TEST(Training, StopsWhenItOverfitsKeepsTheBestCheckpointAndSaysSo) {
  const BitMatrix noise = RandomBits(100, 60, 0.5);
  const TrainedModel trained =
      TrainOn(noise.view(), {.hidden_units = 40, .valid_fraction = 0.5F, .weight_decay = 0});
  const TrainingSummary& summary = trained.summary;
  EXPECT_LT(summary.updates, 500U);
  EXPECT_LT(summary.chosen->updates, summary.updates);
  EXPECT_GT(summary.chosen->valid_log_likelihood, summary.curve.back().valid_log_likelihood);
  EXPECT_TRUE(Has(summary.diagnoses, Diagnosis::Kind::kOverfitting));
}

TEST(Training, StartsFromMeansThatDoNotDependOnTheNumberOfColumns) {
  for (const size_t columns : {1, 5000}) {
    BitMatrix rows(9, columns);
    for (size_t r = 0; r < 3; ++r) rows.view().Set(r, 0);
    EXPECT_FLOAT_EQ(RowSet(rows.view(), UniformLayer(UnitType::kBinary, columns)).Means()[0],
                    0.35F);
  }
}

TEST(Training, WideSparseRowsGiveFeaturesThatDifferAndDoNotSaturate) {
  const BitMatrix rows = RandomBits(200, 8000, 0.005);
  const Rbm rbm = RbmOf(TrainOn(rows.view(), {.hidden_units = 64, .effort = 0.05F}).model);
  Matrix features(2, 64);
  Infer(rbm, Side::kHidden, rows.view().Slice(0, 2), {.means = features.view()});
  EXPECT_GT(LargestDifference(features.view().Slice(0, 1), features.view().Slice(1, 1)), 0.02);
  EXPECT_LT(std::ranges::count_if(features.row(0), [](float p) { return p < 0.01 || p > 0.99; }),
            6);
}

TEST(Training, TriesMoreDecayAfterOverfitting) {
  const TrainedModel trained =
      TrainOn(RandomBits(120, 60, 0.5).view(), {.hidden_units = 40, .valid_fraction = 0.5F});
  const std::vector<Trial>& trials = trained.summary.trials;
  ASSERT_GE(trials.size(), 2U);
  EXPECT_GT(trials[1].weight_decay, trials[0].weight_decay);
  EXPECT_EQ(trained.summary.chosen->valid_log_likelihood,
            std::ranges::max(trials, {}, &Trial::valid_log_likelihood).valid_log_likelihood);
}

TEST(Training, AutoPicksEnoughHiddenUnitsAndNoMore) {
  const auto choose = [](size_t independent_causes) {
    // Each cause is copied into three columns.
    const BitMatrix causes = RandomBits(1000, independent_causes, 0.5);
    Matrix rows(1000, 3 * independent_causes);
    for (size_t r = 0; r < rows.rows(); ++r) {
      for (size_t c = 0; c < rows.cols(); ++c)
        rows(r, c) = causes.view().Get(r, c / 3) ? 0.9F : 0.1F;
    }
    double fraction = 0;
    const auto never_falls = [&](const TrainingProgress& progress) {
      EXPECT_GE(progress.fraction, fraction);
      fraction = progress.fraction;
    };
    const TrainingOptions options{
        .auto_hidden = true, .epochs = 200, .learning_rate = 0.03F, .gibbs_steps = 2};
    const Layer layer = UniformLayer(UnitType::kBinary, rows.cols());
    return RbmOf(Train({.train = RowSet(rows.view(), layer), .options = options}, {never_falls})
                     .model)
        .hidden.size();
  };
  EXPECT_EQ(choose(2), 8U);
  EXPECT_GE(choose(12), 16U);
}

TEST(Training, PenaltiesDoWhatTheyPromise) {
  const BitMatrix rows = NoisyPatterns(400, 30);
  const TrainingOptions plain{
      .hidden_units = 12, .epochs = 300, .valid_fraction = 0, .gibbs_steps = 1, .weight_decay = 0};
  const auto share_below = [&](float size, const TrainingOptions& options) {
    const Matrix weights = RbmOf(TrainOn(rows.view(), options).model).weights;
    double count = 0;
    for (size_t i = 0; i < 30; ++i)
      count += std::ranges::count_if(weights.row(i), [&](float w) { return std::abs(w) < size; });
    return count / (30 * 12);
  };
  TrainingOptions options = plain;
  options.weight_decay = 0.1F;
  EXPECT_GT(share_below(0.7F, options), share_below(0.7F, plain) + 0.1);
  options = plain;
  options.l1 = 0.02F;
  EXPECT_GT(share_below(0.02F, options), share_below(0.02F, plain) + 0.2);
}

TEST(Training, ASparsityTargetSetsTheMeanActivity) {
  const BitMatrix rows = RandomBits(400, 30, 0.3);
  for (const float target : {0.1F, 0.7F}) {
    const TrainingOptions options{.hidden_units = 12,
                                  .epochs = 300,
                                  .valid_fraction = 0,
                                  .gibbs_steps = 1,
                                  .sparsity_target = target};
    EXPECT_NEAR(MeanActivity(RbmOf(TrainOn(rows.view(), options).model), rows.view()), target,
                0.03);
  }
}

TEST(Training, ARunThatDivergesFailsWithTheCause) {
  const BitMatrix rows = NoisyPatterns(200, 20);
  for (const Optimizer optimizer : {Optimizer::kRmsProp, Optimizer::kSgd}) {
    for (const float rate : {1e3F, 1e12F}) {
      EXPECT_FAILS(
          kFailedPrecondition, "diverged",
          TrainOn(rows.view(), {.epochs = 20, .learning_rate = rate, .optimizer = optimizer}));
    }
  }
}

TEST(Training, RefusesOptionsThatCannotWork) {
  const BitMatrix rows = NoisyPatterns(20, 8);
  EXPECT_REJECTED("learning_rate must be", TrainOn(rows.view(), {.learning_rate = NAN}));
  EXPECT_REJECTED("batch_size must be", TrainOn(rows.view(), {.batch_size = 0}));
  EXPECT_REJECTED("momentum needs", TrainOn(rows.view(), {.momentum = 0.5F}));
  EXPECT_REJECTED("needs validation rows", TrainOn(rows.view(), {.auto_hidden = true}));
  EXPECT_REJECTED("fewer chains",
                  TrainOn(rows.view(), {.hidden_units = 100'000, .chains = 100'000}));
}

TEST(Training, WeighsClustersThatGibbsStepsNeverLeave) {
  // Three rows in ten are all ones, and the others all zeros.
  Matrix rows(500, 40);
  for (size_t r = 0; r < 150; ++r) std::ranges::fill(rows.row(r), 1.0F);
  const double best = 0.3 * std::log(0.3) + 0.7 * std::log(0.7);
  const auto shortfall = [&](const TrainedModel& trained) {
    const Rbm rbm = RbmOf(trained.model);
    return best + Mean(FreeEnergy(rbm, Side::kVisible, rows.view())).value + ExactLogPartition(rbm);
  };
  for (const Sampler sampler : {Sampler::kPcd, Sampler::kPtt}) {
    const TrainedModel trained = TrainOn(rows.view(), {.hidden_units = 8, .sampler = sampler});
    EXPECT_FALSE(Has(trained.summary.diagnoses, Diagnosis::Kind::kPoorMixing));
    EXPECT_LT(shortfall(trained), 0.3);
  }
}

}  // namespace
}  // namespace rbm::test
