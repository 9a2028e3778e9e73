#include <barrier>
#include <thread>

#include "core/model/training.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

// Two threads that stand for two processes.
class Pair {
 public:
  class Member : public Communicator {
   public:
    Member(Pair& pair, size_t rank) : pair_(pair), rank_(rank) {}
    size_t size() const override { return 2; }
    size_t rank() const override { return rank_; }
    void Sum(std::span<float> values) const override { Exchange(values); }
    void Sum(std::span<double> values) const override { Exchange(values); }

   private:
    template <typename Number>
    void Exchange(std::span<Number> values) const {
      pair_.posted_[rank_].assign(values.begin(), values.end());
      pair_.barrier_.arrive_and_wait();
      for (size_t i = 0; i < values.size(); ++i) values[i] += pair_.posted_[1 - rank_].at(i);
      pair_.barrier_.arrive_and_wait();
    }

    Pair& pair_;
    size_t rank_;
  };

  void Run(const std::function<void(const Communicator&)>& work) {
    const std::jthread second([&] { work(Member(*this, 1)); });
    work(Member(*this, 0));
  }

 private:
  std::barrier<> barrier_{2};
  std::array<std::vector<double>, 2> posted_;
};

TEST(Communicator, CombinesTheValuesOfAllProcesses) {
  std::array<uint64_t, 2> seeds{};
  Pair().Run([&](const Communicator& processes) {
    const size_t rank = processes.rank();
    EXPECT_EQ(processes.Total(10 + rank), 21U);
    EXPECT_TRUE(processes.Any(rank == 1));
    EXPECT_FALSE(processes.Any(false));
    EXPECT_EQ(processes.Mean({4.0F * rank}), std::vector{2.0F});
    EXPECT_EQ(processes.OfFirst(std::vector<size_t>(2 + rank, 7 + rank)),
              std::vector<size_t>(2, 7));
    std::vector<float> first{2.0F * rank, 5};
    std::vector<float> second{6.0F * rank};
    std::vector<float> buffer;
    processes.Average(std::array<std::span<float>, 2>{first, second}, buffer);
    EXPECT_EQ(first, (std::vector<float>{1, 5}));
    EXPECT_EQ(second, std::vector{3.0F});
    const Settings share =
        processes.ShareOf({.batch_size = 101, .chains = ChainSettings{.count = 8}});
    EXPECT_EQ(share.batch_size, 51U);
    EXPECT_EQ(share.chains->count, 4U);
    seeds.at(rank) = share.seed;
  });
  EXPECT_NE(seeds[0], seeds[1]);
}

TEST(Communicator, ProcessesLearnOneModelFromBothTheirShares) {
  const Layer layer = UniformLayer(UnitType::kBinary, 2);
  std::array<Model, 2> models;
  Pair().Run([&](const Communicator& processes) {
    // The first has only 00, and the second only 11.
    Matrix rows(50, 2);
    for (size_t r = 0; r < 50; ++r) rows(r, 0) = rows(r, 1) = processes.rank();
    models.at(processes.rank()) = Train({.train = RowSet(rows.view(), layer),
                                         .options = {.hidden_units = 2,
                                                     .epochs = 500,
                                                     .learning_rate = 0.03F,
                                                     .gibbs_steps = 3},
                                         .processes = &processes})
                                      .model;
  });
  EXPECT_TRUE(RbmOf(models[0]) == RbmOf(models[1]));
  const std::vector<double> chances = Joint(RbmOf(models[0])).marginal(Side::kVisible);
  EXPECT_GT(std::min(chances[0], chances[3]), 0.35);
}

}  // namespace
}  // namespace rbm::test
