#include <atomic>
#include <numeric>
#include <thread>

#include "core/base/system_limits.h"
#include "tests/support/expect.h"
#include "tests/support/files.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

TEST(ThreadPool, RunsEachTaskOnceWhenLoopsNestAndCallersOverlap) {
  ThreadPool pool(3);
  std::vector<std::atomic<int>> runs(35);
  const auto work = [&] {
    for (int round = 0; round < 200; ++round) {
      pool.ParallelFor(5, [&](size_t outer) {
        pool.ParallelFor(7, [&](size_t inner) { ++runs[outer * 7 + inner]; });
      });
    }
  };
  std::thread other(work);
  work();
  other.join();
  for (const auto& count : runs) EXPECT_EQ(count, 400);
}

TEST(ThreadPool, PassesOnAFailureAndGoesOnWorking) {
  ThreadPool pool(2);
  EXPECT_REJECTED("task 77", pool.ParallelFor(100, [](size_t task) {
    if (task == 77) Reject("task {}", task);
  }));
  std::atomic<size_t> sum = 0;
  pool.ParallelFor(100, [&](size_t task) { sum += task; });
  EXPECT_EQ(sum, 4950U);
}

TEST(CpuQuota, IsTheTightestOfAGroupAndItsParents) {
  const Folder root;
  root.Write("proc/self/cgroup", "0::/pod/container\n");
  root.Write("sys/fs/cgroup/pod/container/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.Path()), std::nullopt);
  root.Write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  root.Write("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.Path()), 1.5);
  root.Write("sys/fs/cgroup/pod/container/memory.max", "max\n");
  EXPECT_EQ(CgroupMemoryLimit(root.Path()), std::nullopt);
  root.Write("sys/fs/cgroup/pod/memory.max", "536870912\n");
  EXPECT_EQ(CgroupMemoryLimit(root.Path()), 536870912);
}

TEST(CpuQuota, ReadsControlGroupsOfVersionOne) {
  const Folder root;
  root.Write("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n3:memory:/\n");
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000000\n");
  EXPECT_EQ(CgroupMemoryLimit(root.Path()), 1e6);
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  root.Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.Path()), 3);
}

TEST(Bits, TransposeAtOddSizes) {
  const BitMatrix bits = RandomBits(131, 67, 0.5);
  const BitMatrix flipped = Transposed(bits.view());
  for (size_t r = 0; r < 131; ++r) {
    for (size_t c = 0; c < 67; ++c) ASSERT_EQ(bits.view().Get(r, c), flipped.view().Get(c, r));
  }
  EXPECT_EQ(Transposed(flipped.view()), bits);
}

TEST(Random, ShufflePutsAnItemAnywhereEquallyOften) {
  std::vector<int> places(5);
  for (uint64_t seed = 0; seed < 10'000; ++seed) {
    std::vector<uint32_t> items{0, 1, 2, 3, 4};
    Shuffle(items, RandomKey(seed));
    ++places[std::ranges::find(items, 0U) - items.begin()];
  }
  for (const int count : places) EXPECT_NEAR(count, 2000, 160);
}

TEST(Quote, KeepsTextShortAndOnOneLine) {
  EXPECT_EQ(Quote("größe\n\xff"), "\"größe\\n\\xff\"");
  EXPECT_LT(Quote(std::string(10'000, '\1')).size(), 500U);
}

}  // namespace
}  // namespace rbm::test
