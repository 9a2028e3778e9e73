// One-hot blocks.

#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"
#include "core/model/queries.h"
#include "core/model/scores.h"
#include "core/table/inference/column_inference.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

// A free bit, a block of four, a block of two whose third category has been dropped, two free bits,
// and two rare ones that have never met.
Matrix DummyRows(size_t count) {
  Matrix rows(count, 11);
  for (size_t r = 0; r < count; ++r) {
    const RandomKey key(r);
    for (const size_t c : {0, 7, 8}) rows(r, c) = key.With(c).Uniform() < 0.4 ? 1 : 0;
    rows(r, 1 + key.With(1).bits() % 4) = 1;
    if (const size_t level = key.With(2).bits() % 3; level != 2) rows(r, 5 + level) = 1;
    if (r % 50 < 2) rows(r, 9 + r % 50) = 1;
  }
  return rows;
}

TEST(Blocks, AreFoundOnlyWhereIndependentColumnsWouldHaveMet) {
  Matrix rows = DummyRows(1000);
  const std::vector<Block> planted{{1, 4, false}, {5, 2, true}};
  EXPECT_EQ(InferColumns(TableOf({rows.view()}), {}).blocks, planted);
  EXPECT_TRUE(InferColumns(TableOf({rows.view().Slice(0, 12)}), {}).blocks.empty());
  EXPECT_TRUE(InferColumns(TableOf({RandomBits(2000, 500, 0.02).view()}), {}).blocks.empty());
  EXPECT_TRUE(
      InferColumns(TableOf({rows.view()}), {.types = {{"*", ColumnType::kBinary}}}).blocks.empty());

  for (size_t r = 0; r < rows.rows(); ++r) rows(r, RandomKey(r).With(99).bits() % 11) = NAN;
  EXPECT_EQ(InferColumns(TableOf({rows.view()}), {}).blocks, planted);
}

class WithBlocks : public testing::Test {
 protected:
  WithBlocks() {
    for (size_t r = 0; r < all_rows.rows(); ++r) all_rows.view().row(r)[0] = r;
  }

  const Columns columns{.blocks = {{1, 4, false}, {5, 3, true}}, .slip_chance = 0.01F};
  const Rbm rbm = RandomRbm(LayerOf(columns, 8), UniformLayer(UnitType::kBinary, 4), 1);
  const Model model = ModelOf(rbm, columns);
  BitMatrix all_rows{256, 8};
};

TEST_F(WithBlocks, TheChancesOfAllRowsSumToOneAndBrokenOnesGetLittle) {
  std::vector<double> scores = FreeEnergies(model, all_rows.view(), {});
  double of_broken = 0;
  for (size_t r = 0; r < scores.size(); ++r) {
    scores[r] = -scores[r] - ExactLogPartition(rbm);
    ASSERT_TRUE(std::isfinite(scores[r]));
    if (!FindSlips(columns.blocks, all_rows.view().Slice(r, 1)).empty())
      of_broken += std::exp(scores[r]);
  }
  EXPECT_NEAR(LogSumExp(scores), 0, 1e-5);
  EXPECT_NEAR(of_broken, 1 - 0.99 * 0.99, 1e-5);
}

TEST_F(WithBlocks, FeaturesAreThoseOfTheThreeTensorsEvenIfABlockIsBroken) {
  const Model plain = ModelOf({rbm.weights, {rbm.visible.bias}, rbm.hidden});
  Matrix features(256, 4);
  Matrix expected(256, 4);
  ComputeFeatures(model, 0, all_rows.view(), std::nullopt, 0, features.view());
  ComputeFeatures(plain, 0, all_rows.view(), std::nullopt, 0, expected.view());
  EXPECT_EQ(features, expected);
}

TEST_F(WithBlocks, ImputationUsesWhatIsKnownOfABlock) {
  const Matrix rows = MatrixOf({{1, NAN, 1, NAN, 0, 0, 0, 0}, {1, 0, NAN, 0, NAN, 0, 0, 0}});
  Cells cells({rows.view()});
  RowEncoder encoder(columns, 8, {8});
  EXPECT_EQ(Impute(model, encoder, {}, cells), 4U);
  const RowsView filled = cells.view().numbers;
  EXPECT_EQ(filled.At(0, 1) + filled.At(0, 3), 0);
  const Matrix both = MatrixOf({{1, 0, 1, 0, 0, 0, 0, 0}, {1, 0, 0, 0, 1, 0, 0, 0}});
  const std::vector<double> energies = FreeEnergies(model, both.view(), {});
  EXPECT_NEAR(filled.At(1, 2), 1 / (1 + std::exp(energies[0] - energies[1])), 1e-5);
  EXPECT_NEAR(filled.At(1, 2) + filled.At(1, 4), 1, 1e-5);
}

TEST_F(WithBlocks, AFileKeepsThemAndRefusesOnesThatOverlap) {
  EXPECT_EQ(ParseModel(SerializeModel(model, "")).model.visible(), rbm.visible);
  Model damaged = model;
  damaged.columns.blocks[1].first = 4;
  EXPECT_REJECTED("one-hot blocks must be", ParseModel(SerializeModel(damaged, "")));
}

}  // namespace
}  // namespace rbm::test
