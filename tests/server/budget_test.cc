#include "server/ops/budget.h"

#include <thread>

#include "tests/support/expect.h"

namespace rbm::test {
namespace {

using server::Budget;

TEST(Budget, SharesGiveBackWhatTheyHold) {
  Budget budget(100, "memory", "memory");
  {
    Budget::Share first(budget);
    first.Add(60, "this");
    const Budget::Share moved = std::move(first);
    Budget::Share second(budget);
    second.Force(70);
    EXPECT_EQ(budget.used(), 130U);
    second.ShrinkTo(10);
    EXPECT_EQ(budget.used(), 70U);
  }
  EXPECT_EQ(budget.used(), 0U);
}

TEST(Budget, IsBusyOnlyForWhatCouldFitLater) {
  Budget budget(100, "memory", "memory");
  Budget::Share held(budget);
  held.Add(60, "this");
  EXPECT_FAILS(kBusy, "try again", Budget::Share(budget).Add(41, "that"));
  EXPECT_FAILS(kResourceExhausted, "that needs", Budget::Share(budget).Add(101, "that"));
  EXPECT_FAILS(kResourceExhausted, "more needs", held.Add(41, "more"));
  EXPECT_FALSE(held.TryToAdd(SIZE_MAX));
  EXPECT_EQ(budget.used(), 60U);
}

TEST(Budget, TakesFromTheCacheOnlyWhatItNeedsAndOnlyIfThatIsEnough) {
  Budget budget(100, "memory", "memory");
  Budget::Share preloaded(budget);
  Budget::Share cached(budget);
  preloaded.Add(30, "this");
  cached.Add(60, "that");
  const auto free_some = [&] {
    if (cached.bytes() == 0) return false;
    cached.ShrinkTo(cached.bytes() - 20);
    return true;
  };
  budget.set_cache({free_some, [&] { return cached.bytes(); }, [&] { return preloaded.bytes(); }});
  EXPECT_FAILS(kResourceExhausted, "preloaded", Budget::Share(budget).Add(71, "it"));
  EXPECT_FALSE(Budget::Share(budget).TryToAdd(71));
  EXPECT_EQ(cached.bytes(), 60U);
  EXPECT_TRUE(Budget::Share(budget).TryToAdd(25));
  EXPECT_EQ(cached.bytes(), 40U);
}

TEST(Budget, ThreadsNeverGetMoreThanThereIs) {
  Budget budget(10'000, "memory", "memory");
  std::array<Budget::Share, 2> shares{Budget::Share(budget), Budget::Share(budget)};
  const auto take_all = [&](size_t which) {
    while (shares.at(which).TryToAdd(1)) {
    }
  };
  {
    const std::jthread other(take_all, 1);
    take_all(0);
  }
  EXPECT_EQ(shares[0].bytes() + shares[1].bytes(), 10'000U);
}

}  // namespace
}  // namespace rbm::test
