#include "core/model/training.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

class Resuming : public testing::Test {
 protected:
  TrainingTask Task(const TrainingOptions& options) const {
    return {.train = RowSet(rows.view(), layer), .options = options};
  }

  // Where the task stands after so many updates.
  static Checkpoint Interrupt(const TrainingTask& task, size_t updates) {
    Checkpoint checkpoint;
    const auto observe = [&](const TrainingProgress& progress) {
      if (--updates != 0) return;
      checkpoint = {.runs = *progress.runs, .chains = progress.objective->chains};
      for (const ParameterBlock& block : progress.objective->Blocks()) {
        checkpoint.parameters.push_back(block.Current());
        checkpoint.optimizer.push_back(block.state);
      }
      Fail(ErrorKind::kCancelled, "interrupted");
    };
    EXPECT_FAILS(kCancelled, "interrupted", Train(task, {observe}));
    return checkpoint;
  }

  // Counts the updates that it takes, and notes whether the checkpoint was stale.
  Model Resume(const TrainingTask& task, Checkpoint checkpoint) {
    updates_taken = 0;
    stale = false;
    return Train(task, {[&](const TrainingProgress&) { ++updates_taken; }, std::move(checkpoint),
                        [&] { stale = true; }})
        .model;
  }

  BitMatrix rows = NoisyPatterns(100, 12);
  Layer layer{.bias = std::vector<float>(12), .shape = {3, 4}};
  size_t updates_taken = 0;
  bool stale = false;
};

TEST_F(Resuming, EveryKindEndsAsItWouldHave) {
  for (const TrainingOptions& options : std::initializer_list<TrainingOptions>{
           {.hidden_units = 4, .epochs = 10, .sampler = Sampler::kPt},
           {.kind = "dbn", .hidden_layers = {4, 3}, .epochs = 10},
           {.kind = "autoencoder", .hidden_layers = {4, 2}, .epochs = 10},
           {.kind = "dbm", .hidden_layers = {4, 3}, .epochs = 10},
           {.kind = "bm", .hidden_units = 2, .epochs = 10},
           {.kind = "conv", .hidden_layers = {3, 2}, .epochs = 10}}) {
    SCOPED_TRACE(options.kind);
    const Model whole = Resume(Task(options), {});
    const size_t all_updates = updates_taken;
    for (const size_t done : {size_t{3}, all_updates - 4}) {
      EXPECT_TRUE(Resume(Task(options), Interrupt(Task(options), done)) == whole);
      EXPECT_EQ(updates_taken, all_updates - done);
      EXPECT_FALSE(stale);
    }
  }
}

TEST_F(Resuming, ACheckpointOfAnotherRecipeOrShapeIsNeverUsed) {
  const TrainingOptions options{.kind = "dbn", .hidden_layers = {4, 3}, .epochs = 10};
  const Checkpoint checkpoint = Interrupt(Task(options), 15);
  std::vector<TrainingTask> others(7, Task(options));
  others[0].options.learning_rate = 0.01F;
  others[1].options.epochs = 11;
  others[2].options.seed = 1;
  others[3].options.hidden_layers = {5, 3};
  // The first stage is the same, and has ended.
  others[4].options.hidden_layers = {4, 2};
  others[5].train = RowSet(rows.view().Slice(0, 99), layer);
  const BitMatrix wider = NoisyPatterns(100, 13);
  const Layer wider_layer = UniformLayer(UnitType::kBinary, 13);
  others[6].train = RowSet(wider.view(), wider_layer);
  for (const TrainingTask& other : others) {
    const Model afresh = Resume(other, {});
    EXPECT_TRUE(Resume(other, checkpoint) == afresh);
    EXPECT_TRUE(stale);
  }
}

}  // namespace
}  // namespace rbm::test
