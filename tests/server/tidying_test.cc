// What the server removes by itself once its time has passed.

#include <gmock/gmock.h>

#include "tests/server/local_host.h"
#include "tests/support/files.h"

namespace rbm::test {
namespace {

using namespace std::chrono_literals;
using server::ReadLeases;
using testing::ElementsAre;

constexpr const char* kRows = "rows { rows: 2 columns: 3 values: [1, 0, 1, 0, 1, 0] }";

TEST(ReadLeases, LastFromTheEndOfTheLatestCall) {
  const auto uncached = [](int64_t /*number*/) { return false; };
  const ReadLeases::Clock::time_point start;
  ReadLeases leases;
  auto running = std::make_shared<int>();
  leases.Note(1, ReadLeases::kShort, nullptr, start);
  leases.Note(2, ReadLeases::kLong, nullptr, start);
  leases.Note(3, ReadLeases::kLong, running, start);
  EXPECT_THAT(leases.Held(uncached, start + 4s), ElementsAre(1, 2, 3));
  EXPECT_THAT(leases.Held(uncached, start + 59s), ElementsAre(2, 3));
  EXPECT_THAT(leases.Held(uncached, start + 600s), ElementsAre(3));
  running.reset();
  EXPECT_THAT(leases.Held(uncached, start + 659s), ElementsAre(3));
  EXPECT_THAT(leases.Held(uncached, start + 661s), ElementsAre());
}

TEST(ReadLeases, AreBoundedAndPassingReadsGiveWayToPinnedOnes) {
  const ReadLeases::Clock::time_point start;
  ReadLeases leases;
  leases.Note(1, ReadLeases::kLong, nullptr, start);
  for (int64_t number = 2; number < 500; ++number)
    leases.Note(number, ReadLeases::kShort, nullptr, start + 1s);
  const auto held = leases.Held([](int64_t /*number*/) { return false; }, start + 2s);
  EXPECT_EQ(held.size(), ReadLeases::kMostHeld);
  EXPECT_TRUE(held.contains(1));
}

class Tidying : public testing::Test {
 protected:
  server::Options MakeOptions() const {
    server::Options options;
    options.data_dir = folder.Path("data");
    return options;
  }

  bool HasFile(const std::string& path) const {
    return std::filesystem::exists(folder.Path("data/" + path));
  }

  Folder folder;
  std::optional<LocalHost> local{std::in_place, MakeOptions()};
};

TEST_F(Tidying, AVersionThatStayedForItsReaderGoesWithoutAFurtherUpdate) {
  local->Call("CreateModel", "name: 'm' visible_units: 3 seed: 1");
  for (int update = 0; update < 14; ++update) {
    local->Call("TrainBatch", fmt::format("name: 'm' {}", kRows));
    if (update < 3) local->Call("GetModel", "model: 'm'");
  }
  local->Call("TagVersion", "model: 'm@3' tag: 'prod'");
  local->Call("RestoreVersion", "model: 'm@4'");
  local->Call("RestoreVersion", "model: 'm@15'");
  local.emplace(MakeOptions());
  PruneOverdue(local->host.registry);
  EXPECT_TRUE(HasFile("models/m/2.safetensors"));
  EXPECT_FALSE(HasFile("models/m/5.safetensors"));

  PruneOverdue(local->host.registry, ReadLeases::Clock::now() + 61s);
  EXPECT_FALSE(HasFile("models/m/2.safetensors"));
  EXPECT_TRUE(HasFile("models/m/3.safetensors") && HasFile("models/m/4.safetensors"));
}

TEST_F(Tidying, ATemporaryDatasetGoesAfterADayUnlessAJobNeedsIt) {
  local->Call("UploadDataset", fmt::format("name: 'kept' {}", kRows));
  for (const char* name : {"abandoned", "used"})
    local->Call("UploadDataset", fmt::format("name: '{}' temporary: true {}", name, kRows));
  local.emplace(MakeOptions());
  local->Call("StartJob", "spec { name: 'm' dataset: 'used' options { epochs: 10000000 } }");
  local->host.jobs->Tidy(std::chrono::system_clock::now() + 23h);
  EXPECT_TRUE(HasFile("datasets/abandoned.rows"));
  local->host.jobs->Tidy(std::chrono::system_clock::now() + 25h);
  EXPECT_FALSE(HasFile("datasets/abandoned.rows"));
  EXPECT_TRUE(HasFile("datasets/kept.rows") && HasFile("datasets/used.rows"));
}

}  // namespace
}  // namespace rbm::test
