// The choice of defaults, against what docs/training.md promises.

#include "core/train/recipe.h"

#include "core/layers/rbm.h"
#include "tests/support/expect.h"

namespace rbm::test {
namespace {

Recipe RecipeFor(size_t rows, size_t columns, const TrainingOptions& options = {}) {
  return ChooseRecipe(options, rows, UniformLayer(UnitType::kBinary, columns));
}

TEST(Defaults, TheHiddenLayerGrowsWithTheColumnsAndTheRows) {
  EXPECT_EQ(RecipeFor(1000, 12).hidden.size(), 48U);
  EXPECT_EQ(RecipeFor(19'999, 784).hidden.size(), 256U);
  EXPECT_EQ(RecipeFor(20'000, 784).hidden.size(), 512U);
  EXPECT_EQ(RecipeFor(1000, kMaxUnits).hidden.size(), kMaxWeights / kMaxUnits);
}

TEST(Defaults, ATenthOfTheRowsIsHeldOutWithinLimits) {
  EXPECT_EQ(HeldOutRows({}, 49), 0U);
  EXPECT_EQ(HeldOutRows({}, 500), 50U);
  EXPECT_EQ(HeldOutRows({}, 1'000'000), 2000U);
  EXPECT_EQ(HeldOutRows({.valid_fraction = 0.9F}, 2), 1U);
}

TEST(Defaults, TheRateFallsWithTheWidthAndTheDecayWithTheRows) {
  EXPECT_FLOAT_EQ(RecipeFor(1000, 1000).settings.learning_rate, 0.007F);
  EXPECT_FLOAT_EQ(RecipeFor(1000, 10).settings.learning_rate, 0.0105F);
  EXPECT_FLOAT_EQ(RecipeFor(1000, 4000).settings.learning_rate, 0.0035F);
  EXPECT_FLOAT_EQ(RecipeFor(100, 10).settings.weight_decay, 0.002F);
  EXPECT_FLOAT_EQ(RecipeFor(2000, 10).settings.weight_decay, 0.0005F);
  EXPECT_FLOAT_EQ(RecipeFor(20'000, 10).settings.weight_decay, 0.0001F);
}

TEST(Defaults, TheBatchGrowsWithTheTableWhereTheWorkAllows) {
  EXPECT_EQ(RecipeFor(25'000, 20).settings.batch_size, 100U);
  EXPECT_EQ(RecipeFor(100'000, 20).settings.batch_size, 400U);
  EXPECT_EQ(RecipeFor(1'000'000, 20).settings.batch_size, 1000U);
  EXPECT_EQ(RecipeFor(1'000'000, 784).settings.batch_size, 100U);
}

TEST(Defaults, EffortGoesHalfToUpdatesAndHalfToGibbsSteps) {
  const Recipe usual = RecipeFor(5000, 20);
  const Recipe longer = RecipeFor(5000, 20, {.effort = 4});
  EXPECT_EQ(usual.updates, 25'000U);
  EXPECT_EQ(longer.updates, 2 * usual.updates);
  EXPECT_EQ(longer.settings.chains->gibbs_steps, 2 * usual.settings.chains->gibbs_steps);
  EXPECT_LT(RecipeFor(5000, 20'000).updates, usual.updates);
}

TEST(Defaults, WhatIsGivenIsTaken) {
  const Recipe recipe = RecipeFor(
      101, 8,
      {.hidden_units = 3, .epochs = 7, .batch_size = 50, .learning_rate = 0.5F, .gibbs_steps = 9});
  EXPECT_EQ(recipe.updates, 21U);
  EXPECT_FALSE(recipe.stops_early);
  TrainingOptions same = AsOptions(recipe.settings, recipe.hidden);
  same.epochs = 7;
  EXPECT_EQ(Describe(RecipeFor(101, 8, same)), Describe(recipe));
}

}  // namespace
}  // namespace rbm::test
