#include "core/model/online_update.h"

#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

Model Untrained(size_t visible, size_t hidden) {
  return UntrainedModel({}, UniformLayer(UnitType::kBinary, visible),
                        UniformLayer(UnitType::kBinary, hidden), 1);
}

// Each call takes up the state that the last one left, as the server's do.
Model Stream(const Model& start, bool untrained, RowsView rows, size_t call_rows,
             const TrainingOptions& options = {}) {
  OnlineState state = StartOnline(start, untrained, options).state();
  Model model;
  ForEachBlock(rows.rows(), call_rows, [&](size_t first, size_t count) {
    OnlineTrainer trainer(std::move(state), options);
    trainer.Add(rows.Slice(first, count));
    model = UpdatedModel(start, trainer);
    state = trainer.state();
  });
  return model;
}

TEST(Online, TheResultDoesNotDependOnTheSizeOfTheCalls) {
  const Model start = Untrained(20, 10);
  const Matrix rows = RandomFloats(333, 20);
  for (const Sampler sampler : {Sampler::kCd, Sampler::kPcd, Sampler::kPt}) {
    const Model at_once = Stream(start, true, rows.view(), 333, {.sampler = sampler});
    for (const size_t call_rows : {1, 10, 100}) {
      EXPECT_TRUE(Stream(start, true, rows.view(), call_rows, {.sampler = sampler}) == at_once)
          << call_rows;
    }
  }
}

TEST(Online, LearnsAndThenKeepsWhatItKnows) {
  const Joint teacher(RandomRbm(8, 3, 2.5, 5));
  const BitMatrix unseen = teacher.Draw(5000, 2);
  const double best = teacher.MeanLogLikelihood(unseen.view());
  const Model learned = Stream(Untrained(8, 6), true, teacher.Draw(80'000, 1).view(), 5000);
  EXPECT_GT(Joint(RbmOf(learned)).MeanLogLikelihood(unseen.view()), best - 0.06);
  const Model updated = Stream(learned, false, teacher.Draw(40, 3).view(), 40);
  EXPECT_FALSE(RbmOf(updated) == RbmOf(learned));
  EXPECT_GT(Joint(RbmOf(updated)).MeanLogLikelihood(unseen.view()), best - 0.06);
}

TEST(Online, EvenOneRowChangesTheModel) {
  const Model start = ModelOf(RandomRbm(8, 3, 1));
  EXPECT_FALSE(RbmOf(Stream(start, false, RandomBits(1, 8, 0.5).view(), 1)) == RbmOf(start));
}

TEST(Online, GoesOnWithAnotherSamplerOrBatchSize) {
  const BitMatrix rows = NoisyPatterns(50, 12);
  OnlineState state = StartOnline(Untrained(12, 4), true, {}).state();
  size_t seen = 0;
  for (const TrainingOptions& options :
       std::initializer_list<TrainingOptions>{{},
                                              {.batch_size = 5},
                                              {.sampler = Sampler::kPt},
                                              {.sampler = Sampler::kCd},
                                              {.optimizer = Optimizer::kSgd}}) {
    OnlineTrainer trainer(std::move(state), options);
    trainer.Add(rows.view());
    EXPECT_TRUE(IsBounded(trainer.Current().rbm.weights));
    EXPECT_EQ(trainer.Summary().train_rows, seen += 50);
    state = trainer.state();
  }
}

}  // namespace
}  // namespace rbm::test
