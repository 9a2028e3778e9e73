#include <numeric>

#include "core/base/log_sum.h"
#include "core/kernels/instruction_set.h"
#include "core/kernels/log_sum_exp.h"
#include "core/kernels/packing.h"
#include "core/kernels/product.h"
#include "core/kernels/row_sums.h"
#include "core/kernels/table_sums.h"
#include "core/kernels/weight_grid.h"
#include "core/kernels/weight_update.h"
#include "tests/support/expect.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

constexpr size_t kWidths[] = {1, 3, 16, 17, 63, 64, 65, 131, 600};

class Kernels : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { UseInstructionSet(GetParam()); }
  void TearDown() override { UseInstructionSet(AvailableInstructionSets()[0]); }
};

INSTANTIATE_TEST_SUITE_P(On, Kernels, testing::ValuesIn(AvailableInstructionSets()),
                         [](const auto& set) { return set.param; });

double FeatureError(const Rbm& rbm, RowsView rows) {
  // Unpadded, as in a reply, and with a guard cell after the end.
  std::vector<float> cells(rows.rows() * rbm.hidden.size() + 1, -1);
  const MatrixView features{cells.data(), rows.rows(), rbm.hidden.size(), rbm.hidden.size()};
  MultiplyAndActivate(rows, rbm.weights, rbm.hidden.bias, {.probabilities = features}, {},
                      rbm.grid);
  EXPECT_EQ(cells.back(), -1);
  Matrix expected(features.rows, features.cols);
  for (size_t r = 0; r < features.rows; ++r) {
    for (size_t j = 0; j < features.cols; ++j) {
      expected(r, j) = static_cast<float>(Sigmoid(Field(rbm.weights, rbm.hidden.bias, rows, r, j)));
    }
  }
  return LargestDifference(features, expected.view());
}

TEST_P(Kernels, ALogSumOfExpsMatchesDoublesFarFromZero) {
  for (const size_t width : kWidths) {
    Matrix values = RandomFloats(1, width);
    for (float& value : values.row(0)) value = 8 * value - 500;
    const std::vector<double> wide(values.row(0).begin(), values.row(0).end());
    EXPECT_NEAR(LogSumOfExps(values.row(0)), LogSumExp(wide), 1e-5);
  }
}

TEST_P(Kernels, FeaturesMatchTheReferenceAtOddSizes) {
  const size_t shapes[][3] = {{1, 1, 1},      {3, 5, 7},      {2, 64, 64},   {70, 33, 65},
                              {257, 129, 17}, {300, 95, 273}, {9, 784, 500}, {256, 260, 70}};
  for (const auto& [rows, visible, hidden] : shapes) {
    SCOPED_TRACE(fmt::format("{} rows, {} by {}", rows, visible, hidden));
    const Rbm rbm = RandomRbm(visible, hidden, 0.3);
    for (const double density : {0.0, 0.05, 0.2, 0.5, 1.0}) {
      EXPECT_LT(FeatureError(rbm, RandomBits(rows, visible, density).view()), 1e-5) << density;
    }
    EXPECT_LT(FeatureError(rbm, RandomFloats(rows, visible).view()), 1e-5);
  }
}

TEST_P(Kernels, SumsInSixteenBitsAreExactOnTheGrid) {
  for (const size_t hidden : {1, 17, 33, 64, 100, 129, 273}) {
    const Rbm rbm = WithExactGrid(Rounded(RandomRbm(131, hidden, 0.3)));
    ASSERT_NE(rbm.grid, 0);
    for (const double density : {0.2, 0.5, 1.0})
      EXPECT_LT(FeatureError(rbm, RandomBits(300, 131, density).view()), 1e-5) << hidden;
  }
  // Off the grid the same product differs, which shows that it was the one that ran.
  Rbm unrounded = RandomRbm(131, 70, 0.3);
  EXPECT_EQ(ExactGrid(unrounded.weights), 0);
  unrounded.grid = GridFor(unrounded);
  const double error = FeatureError(unrounded, RandomBits(300, 131, 0.5).view());
  EXPECT_GT(error, 1e-4);
  EXPECT_LT(error, 1e-2);
}

TEST_P(Kernels, NoGridLetsASumOverflow) {
  for (const float weight : {0.25F, -0.25F}) {
    for (const size_t units : {200, 511, 512}) {
      Matrix weights(units, 3);
      for (size_t i = 0; i < units; ++i) weights(i, 1) = weight;
      EXPECT_EQ(ExactGrid(weights), ExactGrid(Transposed(weights)));
      const Rbm rbm =
          WithExactGrid({weights, {std::vector<float>(units)}, {{0, -weight * units, 0}}});
      EXPECT_EQ(rbm.grid == 0, units == 512);
      EXPECT_LT(FeatureError(rbm, RandomBits(100, units, 1).view()), 1e-5) << units;
    }
  }
}

TEST_P(Kernels, RowsOfFloatsThatAreMostlyZerosMatchTheReference) {
  for (const size_t visible : kWidths) {
    const BitMatrix kept = RandomBits(300, visible, 0.15);
    Matrix rows = RandomFloats(300, visible);
    for (size_t r = 0; r < rows.rows(); ++r) {
      for (size_t c = 0; c < visible; ++c) rows(r, c) *= kept.view().Get(r, c) ? 1 : 0;
    }
    EXPECT_EQ(ToMatrix(Densify(ListNonzeros(rows.view(), 1).view(), 0).view()), rows);
    EXPECT_LT(FeatureError(RandomRbm(visible, 77, 0.3), rows.view()), 1e-5) << visible;
  }
}

TEST_P(Kernels, LongSumsThatCancelStayAccurate) {
  // As in a trained picture model: the sum climbs to about 50, and falls back.
  Rbm rbm = RandomRbm(784, 20, 0.2);
  for (size_t i = 0; i < 784; ++i) {
    for (float& weight : rbm.weights.row(i)) weight += i < 392 ? 0.25F : -0.25F;
  }
  EXPECT_LT(FeatureError(rbm, RandomFloats(200, 784).view()), 1e-5);
  for (const size_t rows : {1, 20, 200})
    EXPECT_LT(FeatureError(rbm, RandomBits(rows, 784, 0.5).view()), 1e-5) << rows;
}

TEST_P(Kernels, AllBitProductsMatchTheReference) {
  for (const size_t inputs : kWidths) {
    for (const size_t outputs : {1, 9, 24, 47, 64}) {
      const Rbm rbm = RandomRbm(inputs, outputs, 0.3);
      const BitMatrix bits = RandomBits(5, inputs, 0.4);
      Matrix bias(1, kPanelColumns);
      std::ranges::copy(rbm.hidden.bias, bias.row(0).begin());
      Matrix by_rows(5, kPanelColumns);
      Matrix by_tables(5, kPanelColumns);
      SumWeightRows(IndexOnes(bits.view(), 5 * inputs).view(), rbm.weights, 0, &bias(0, 0),
                    &by_rows(0, 0));
      SumFromTables(PickEntries(bits.view()), rbm.weights, 0, &bias(0, 0), &by_tables(0, 0));
      Matrix by_tiles(5, kPanelColumns);
      SumTiles(TileOnes(bits.view()), rbm.weights, 0, &bias(0, 0), &by_tiles(0, 0));

      for (size_t r = 0; r < 5; ++r) {
        for (size_t j = 0; j < outputs; ++j) {
          const double expected = Field(rbm.weights, rbm.hidden.bias, bits.view(), r, j);
          ASSERT_NEAR(by_rows(r, j), expected, 2e-5) << inputs << " by " << outputs;
          ASSERT_NEAR(by_tiles(r, j), expected, 2e-5) << inputs << " by " << outputs;
          ASSERT_NEAR(by_tables(r, j), expected, 2e-5) << inputs << " by " << outputs;
        }
      }
    }
  }
}

TEST_P(Kernels, SparseRowsMatchTheReference) {
  const Rbm rbm = RandomRbm(131, 77, 0.3);
  const BitMatrix bits = RandomBits(300, 131, 0.1);
  const OnesIndex index = IndexOnes(bits.view(), 300 * 131);
  const Matrix values = RandomFloats(1, index.offsets.back());
  const SparseView sparse{131, index.offsets, index.indices, values.row(0)};
  Matrix features(300, 77);
  MultiplyAndActivate(sparse, rbm.weights, rbm.hidden.bias, {.probabilities = features.view()}, {});
  const States dense = Densify(sparse, 0);
  for (size_t r = 0; r < 300; ++r) {
    for (size_t j = 0; j < 77; ++j)
      ASSERT_NEAR(features(r, j), Sigmoid(Field(rbm.weights, rbm.hidden.bias, dense.view(), r, j)),
                  1e-5);
  }
}

TEST_P(Kernels, HugeWeightsGiveFiniteResults) {
  const Rbm rbm = RandomRbm(50, 37, 1e4);
  const BitMatrix bits = RandomBits(100, 50, 0.5);
  EXPECT_LT(FeatureError(rbm, bits.view()), 1e-2);
  EXPECT_LT(FeatureError(rbm, RandomFloats(100, 50).view()), 1e-2);
  for (const double energy : FreeEnergy(rbm, Side::kVisible, bits.view()))
    EXPECT_TRUE(std::isfinite(energy));
}

TEST_P(Kernels, SoftplusSumsMatchTheReference) {
  for (const size_t width : kWidths) {
    const Rbm rbm = RandomRbm(1, width, 20);
    double tempered = 0;
    double shifted = 0;
    for (size_t j = 0; j < width; ++j) {
      tempered += std::log1p(std::exp(0.25 * rbm.hidden.bias[j]));
      shifted += std::log1p(std::exp(double{rbm.hidden.bias[j]} - rbm.weights(0, j)));
    }
    EXPECT_NEAR(SoftplusSum(rbm.hidden.bias, 0.25F), tempered, 1e-6 * (tempered + 1));
    EXPECT_NEAR(ShiftedSoftplusSum(rbm.hidden.bias, -1, rbm.weights.row(0)), shifted,
                1e-6 * (shifted + 1));
  }
}

TEST_P(Kernels, StatesAreDrawnIndependentlyAtTheirTemperedProbabilities) {
  constexpr size_t kRows = 20'000;
  constexpr size_t kUnits = 67;
  const Rbm rbm = RandomRbm(kUnits, kUnits, 2);
  const std::vector<float> betas(kRows, 0.75F);
  BitMatrix states(kRows, kUnits);
  Activate(
      {rbm.hidden.bias.data(), kRows, kUnits, 0},
      {.states = states.view(), .key = RandomKey(5), .betas = betas, .base = rbm.visible.bias});
  const auto chance = [&](size_t j) {
    return Sigmoid(0.75 * rbm.hidden.bias[j] + 0.25 * rbm.visible.bias[j]);
  };
  const auto expect_rate = [](double count, double p) {
    EXPECT_NEAR(count, p * kRows, 4.5 * std::sqrt(kRows * p * (1 - p)) + 1);
  };
  const ConstBitsView drawn = states.view();
  for (size_t j = 0; j < kUnits; ++j) {
    double on = 0;
    double with_next_unit = 0;
    double with_next_row = 0;
    for (size_t r = 0; r < kRows; ++r) {
      on += drawn.Get(r, j);
      with_next_unit += drawn.Get(r, j) && drawn.Get(r, (j + 1) % kUnits);
      with_next_row += drawn.Get(r, j) && drawn.Get((r + 1) % kRows, j);
    }
    expect_rate(on, chance(j));
    expect_rate(with_next_unit, chance(j) * chance((j + 1) % kUnits));
    expect_rate(with_next_row, chance(j) * chance(j));
  }
  for (size_t r = 0; r < kRows; ++r) ASSERT_EQ(drawn.row(r)[1] >> 3, 0U);
}

TEST_P(Kernels, DrawnBitsFollowTheirValuesAndAreThoseOfEveryInstructionSet) {
  std::vector<float> values(10'001, 0.3F);
  values[0] = 0;
  values[10'000] = 1;
  BitMatrix bits(2, values.size());
  DrawBits(values, RandomKey(1), bits.view().row(0));
  UseInstructionSet(AvailableInstructionSets().back());
  DrawBits(values, RandomKey(1), bits.view().row(1));
  EXPECT_NEAR(CountOnes(bits.view().row(0)), 3000, 200);
  EXPECT_FALSE(bits.view().Get(0, 0));
  EXPECT_TRUE(bits.view().Get(0, 10'000));
  EXPECT_TRUE(std::ranges::equal(bits.view().row(0), bits.view().row(1)));
}

TEST_P(Kernels, PackingRoundTripsAndFindsOtherValues) {
  for (const size_t width : kWidths) {
    const BitMatrix bits = RandomBits(3, width, 0.5);
    Matrix floats(3, width);
    UnpackBits(bits.view(), 1, floats.view());
    EXPECT_EQ(floats, ToMatrix(bits.view()));
    BitMatrix packed(3, width);
    EXPECT_TRUE(PackBits(floats.view(), 1, packed.view()));
    EXPECT_EQ(packed, bits);
    EXPECT_EQ(FindOutside(floats.row(2), 0, 1), std::nullopt);
    for (const float odd : {-0.5F, 2.0F, NAN, INFINITY}) {
      floats(2, width - 1) = odd;
      EXPECT_FALSE(PackBits(floats.view(), 1, packed.view()));
      EXPECT_EQ(FindOutside(floats.row(2), 0, 1), width - 1);
    }
  }
}

TEST_P(Kernels, SumsOverBitsMatchTheReference) {
  for (const size_t width : kWidths) {
    const BitMatrix bits = RandomBits(2, width, 0.5);
    const Matrix floats = ToMatrix(bits.view());
    const Matrix values = RandomFloats(1, width);
    std::vector<float> sums(width, 1);
    AddColumnSums(bits.view(), 0.5F, sums);
    for (size_t c = 0; c < width; ++c) ASSERT_EQ(sums[c], 1 + (floats(0, c) + floats(1, c)) / 2);
    EXPECT_EQ(CountOnes(bits.view().row(0)),
              std::accumulate(floats.row(0).begin(), floats.row(0).end(), 0.0));
    EXPECT_NEAR(
        SumWhereSet(bits.view().row(0), values.row(0)),
        std::inner_product(floats.row(0).begin(), floats.row(0).end(), values.row(0).begin(), 0.0),
        1e-4);
  }
}

TEST_P(Kernels, RowsAreScaledAndSummed) {
  for (const size_t width : kWidths) {
    const Matrix before = RandomFloats(2, width);
    Matrix rows = before;
    std::vector<float> sums(width, 1);
    ScaleAndSumRows(rows.view(), -2, sums);
    for (size_t c = 0; c < width; ++c) {
      ASSERT_EQ(rows(1, c), -2 * before(1, c));
      ASSERT_NEAR(sums[c], 1 - 2 * before(0, c) - 2 * before(1, c), 1e-6);
    }
  }
}

double ReferenceStep(const StepRule& rule, double slope, double memory) {
  if (!rule.adaptive) return rule.rate * (rule.retention * memory + slope);
  return rule.rate * slope /
         (std::sqrt(rule.retention * memory + (1 - rule.retention) * slope * slope) + rule.epsilon);
}

TEST_P(Kernels, UpdatesMatchTheirFormulas) {
  constexpr size_t kRows = 131;
  constexpr size_t kCols = 37;
  const Rbm before = RandomRbm(kRows, kCols, 1, 1);
  const Rbm slopes = RandomRbm(kRows, kCols, 1, 2);
  const Rbm offsets = RandomRbm(kRows, kCols, 0.3, 3);
  const Matrix old_memory = RandomFloats(kRows, kCols);
  for (const bool adaptive : {false, true}) {
    const StepRule rule{0.1F, adaptive, 0.9F, 0.01F};
    Rbm rbm = before;
    Matrix memory = old_memory;
    UpdateWeights({rule, 0.02F, 0.03F, offsets.visible.bias, offsets.hidden.bias,
                   slopes.visible.bias, slopes.hidden.bias},
                  slopes.weights, memory, rbm.weights, rbm.transposed, rbm.visible.bias,
                  rbm.hidden.bias, {});
    Rbm expected = before;
    for (size_t i = 0; i < kRows; ++i) {
      for (size_t j = 0; j < kCols; ++j) {
        const double weight = before.weights(i, j);
        const double slope = slopes.weights(i, j) -
                             offsets.visible.bias[i] * slopes.hidden.bias[j] -
                             slopes.visible.bias[i] * offsets.hidden.bias[j] - 0.02 * weight -
                             std::copysign(0.03, weight);
        const double step = ReferenceStep(rule, slope, old_memory(i, j));
        ASSERT_NEAR(rbm.weights(i, j), weight + step, 1e-5);
        ASSERT_EQ(rbm.transposed(j, i), rbm.weights(i, j));
        expected.visible.bias[i] -= static_cast<float>(step * offsets.hidden.bias[j]);
        expected.hidden.bias[j] -= static_cast<float>(step * offsets.visible.bias[i]);
      }
      ASSERT_NEAR(rbm.visible.bias[i], expected.visible.bias[i], 1e-4);
    }

    std::vector<float> values = before.hidden.bias;
    memory = old_memory;
    UpdateValues(rule, slopes.hidden.bias, memory.row(0), values);
    for (size_t j = 0; j < kCols; ++j) {
      ASSERT_NEAR(rbm.hidden.bias[j], expected.hidden.bias[j], 1e-4);
      ASSERT_NEAR(
          values[j],
          before.hidden.bias[j] + ReferenceStep(rule, slopes.hidden.bias[j], old_memory(0, j)),
          1e-5);
    }
  }
}

TEST_P(Kernels, ThreadsChangeNoBit) {
  const Rbm rbm = RandomRbm(300, 333, 0.3);
  const BitMatrix bits = RandomBits(700, 300, 0.3);
  ThreadPool pool(3);
  const auto run = [&](const Execution& execution) {
    std::pair outputs{Matrix(700, 333), BitMatrix(700, 333)};
    Infer(rbm, Side::kHidden, bits.view(),
          {.means = outputs.first.view(), .states = outputs.second.view()}, execution);
    return outputs;
  };
  EXPECT_TRUE(run({}) == run(Execution(&pool)));
}

// As on an Arm processor without AES, where Highway reports none of the compiled targets.
TEST(InstructionSets, TheStaticOneRunsWhateverIsDetected) {
  ASSERT_EQ(RunnableTargets(0).size(), 1U);
  EXPECT_EQ(RunnableTargets(0)[0], RunnableTargets(INT64_MAX).back());
}

}  // namespace
}  // namespace rbm::test
