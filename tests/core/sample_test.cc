#include "core/sample/parallel_tempering.h"
#include "core/sample/sampling.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

constexpr size_t kChains = 20'000;
constexpr double kFits = 4;

// All off or all on, with weights of 1 to 3, and a barrier that Gibbs steps do not cross.
Model TwoModes() {
  constexpr size_t kUnits = 8;
  Matrix weights(kUnits, kUnits);
  for (size_t i = 0; i < kUnits; ++i) std::ranges::fill(weights.row(i), 1.5F);
  Layer visible{std::vector<float>(kUnits, -6)};
  visible.bias[0] += std::log(3.0F);
  return ModelOf({weights, visible, {std::vector<float>(kUnits, -6)}}, {},
                 std::vector<float>(kUnits, 0.5F));
}

TEST(Gibbs, ReachesTheExactDistributionFromOneState) {
  const Rbm rbm = RandomRbm(5, 4, 1);
  BitMatrix chains(kChains, 5);
  RunGibbs(rbm, chains.view(), 1, {RandomKey(1)}, chains.view());
  EXPECT_GT(Joint(rbm).Misfit(chains.view()), 5 * kFits);
  RunGibbs(rbm, chains.view(), 50, {RandomKey(2)}, chains.view());
  EXPECT_LT(Joint(rbm).Misfit(chains.view()), kFits);
}

TEST(Gibbs, KeepsTheExactDistribution) {
  const Rbm rbm = RandomRbm(6, 5, 2);
  const Joint joint(rbm);
  BitMatrix chains = joint.Draw(kChains, 1);
  for (const size_t steps : {1, 2, 30}) {
    RunGibbs(rbm, chains.view(), steps, {RandomKey(steps)}, chains.view());
    EXPECT_LT(joint.Misfit(chains.view()), kFits) << steps;
  }
}

TEST(Sampler, GivesTheExactDistributionWithAndWithoutTempering) {
  const Model model = ModelOf(RandomRbm(5, 4, 1));
  for (const size_t temperatures : {0, 3}) {
    BitMatrix states(kChains, 5);
    SamplerOf(model, 60, temperatures, RandomKey(1))->Sample(0, {}, states.view(), {});
    EXPECT_LT(Joint(RbmOf(model)).Misfit(states.view()), kFits) << temperatures;
  }
}

TEST(Sampler, TemperingCrossesABarrierThatGibbsStepsDoNot) {
  const Model model = TwoModes();
  const BitMatrix start(2000, 8);
  BitMatrix states(2000, 8);
  SamplerOf(model, 200, 0, RandomKey(1))->Sample(0, start.view(), states.view(), {});
  EXPECT_GT(Joint(RbmOf(model)).Misfit(states.view()), 100);
  SamplerOf(model, 200, 6, RandomKey(1))->Sample(0, start.view(), states.view(), {});
  EXPECT_LT(Joint(RbmOf(model)).Misfit(states.view()), kFits);
}

TEST(Sampler, GivesTheSameChainsHoweverARunIsCut) {
  const Model model = ModelOf(RandomRbm(40, 30, 0.5));
  for (const size_t temperatures : {0, 3}) {
    const auto sampler = SamplerOf(model, 10, temperatures, RandomKey(1));
    BitMatrix whole(300, 40);
    BitMatrix parts(300, 40);
    sampler->Sample(0, {}, whole.view(), {});
    sampler->Sample(0, {}, parts.view().Slice(0, kSampleBlock), {});
    sampler->Sample(kSampleBlock, {}, parts.view().Slice(kSampleBlock, 300 - kSampleBlock), {});
    EXPECT_EQ(whole, parts);
  }
}

TEST(Ladders, AdaptUntilAllNeighboursSwapAboutEqually) {
  const Rbm rbm = RandomRbm(30, 30, 1.5);
  const Layer base = BaseLayer(rbm, {});
  Ladders ladders(BitMatrix(32, 30).view(), 10);
  const auto run = [&, step = size_t{0}](bool adapt) mutable {
    for (int i = 1; i <= 600; ++i) {
      ladders.Step({rbm, base}, step++, {RandomKey(1)});
      if (adapt && i % 50 == 0 && i < 500) ladders.Adapt();
    }
    const auto [lowest, highest] = std::ranges::minmax(ladders.SwapRates());
    return highest - lowest;
  };
  auto spread = run;
  EXPECT_GT(spread(false), 0.3);
  EXPECT_LT(spread(true), 0.12);
  EXPECT_TRUE(std::ranges::is_sorted(ladders.betas));
  EXPECT_EQ(ladders.betas.back(), 1);
}

}  // namespace
}  // namespace rbm::test
