#include <gmock/gmock.h>

#include <future>

#include "tests/server/faulty_disk.h"
#include "tests/server/local_host.h"
#include "tests/support/expect.h"
#include "tests/support/files.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRows = "rows { rows: 2 columns: 3 values: [1, 0, 1, 0, 1, 0] }";

server::Options OptionsIn(const std::string& data_dir) {
  server::Options options;
  options.data_dir = data_dir;
  options.checkpoint_seconds = 0;
  return options;
}

// All that a caller can see of models and datasets. Throws if any of it cannot be read.
std::string StateOf(LocalHost& server) {
  std::string state;
  for (const v1::Model& model : server.host.registry.catalogue.List("", 100)) {
    state += fmt::format("{} at {}:", model.name(), model.current().number());
    const auto manifest = server.host.registry.catalogue.Manifest(model.name());
    for (const v1::Version& version : manifest->versions()) {
      const auto file = server.Call<v1::ExportModelResponse>(
          "ExportModel", fmt::format("model: '{}@{}'", model.name(), version.number()));
      state += fmt::format(" {}{}={:x}", version.number(),
                           version.tags().empty() ? "" : version.tags(0), Checksum(file.data()));
    }
    state += server::ModelWriter(server.host.registry, model.name()).Trainer() ? " and a trainer\n"
                                                                               : "\n";
  }
  for (const v1::Dataset& dataset : server.host.datasets->List("", 100))
    state += fmt::format("{} with {} rows\n", dataset.name(),
                         server.host.datasets->Open(dataset.name())->AsTable({}).rows);
  return state;
}

std::string StateIn(const std::string& data_dir) {
  LocalHost server(OptionsIn(data_dir));
  std::string state = StateOf(server);
  for (const fs::path& path : fs::recursive_directory_iterator(data_dir))
    EXPECT_NE(path.extension(), ".draft") << path;
  return state;
}

struct Change {
  std::string method;
  std::string request;
};

std::vector<Change> Changes() {
  const std::string file = Escaped(SerializeModel(ModelOf(RandomRbm(3, 2, 1)), ""));
  return {{"CreateModel", "name: 'new' visible_units: 3 seed: 1"},
          {"TrainBatch", fmt::format("name: 'm' {}", kRows)},
          {"ImportModel", "name: 'm' data: " + file},
          {"TagVersion", "model: 'm@1' tag: 'prod'"},
          {"RestoreVersion", "model: 'm@1'"},
          {"DeleteVersion", "model: 'm@1'"},
          {"DeleteModel", "name: 'm'"},
          {"UploadDataset", fmt::format("name: 'new' {}", kRows)},
          {"DeleteDataset", "name: 'd'"},
          {"StartJob",
           "spec { name: 'm' dataset: 'd' options { epochs: 2 seed: 1 hidden_units: 2 } }"}};
}

// The second parameter is the number of operations in a row that fail.
class Durability : public testing::TestWithParam<std::tuple<Change, size_t>> {
 protected:
  struct Trial {
    Trial() {
      server->Call("CreateModel", "name: 'm' visible_units: 3 hidden_units: 2 seed: 1");
      server->Call("TrainBatch", fmt::format("name: 'm' {}", kRows));
      server->Call("UploadDataset", fmt::format("name: 'd' {}", kRows));
    }

    // Returns whether the change was acknowledged.
    bool Apply(const Change& change) try {
      if (change.method != "StartJob")
        return server->Call(change.method, change.request).IsInitialized();
      const auto started = server->Call<v1::StartJobResponse>(change.method, change.request);
      return server->AwaitJob(started.job().id()).state() == v1::Job::STATE_SUCCEEDED;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kResourceExhausted) << error.what();
      return false;
    }

    // Jobs go on after a restart, so they are left to end first.
    std::string AfterRestartIn(const std::string& data_dir) {
      {
        LocalHost restarted(OptionsIn(data_dir));
        const auto listed = restarted.Call<v1::ListJobsResponse>("ListJobs", "");
        for (const v1::Job& job : listed.jobs()) restarted.AwaitJob(job.id());
      }
      return StateIn(data_dir);
    }

    Folder folder;
    FaultyDisk disk{folder.Path()};
    std::optional<LocalHost> server{std::in_place, OptionsIn(folder.Path("data"))};
  };
};

INSTANTIATE_TEST_SUITE_P(Of, Durability,
                         testing::Combine(testing::ValuesIn(Changes()), testing::Values(1, 1000)),
                         [](const auto& named) {
                           return std::get<0>(named.param).method +
                                  (std::get<1>(named.param) == 1 ? "Once" : "ForGood");
                         });

TEST_P(Durability, AFailureAtAnyFileOperationLeavesTheChangeWholeOrUndone) {
  const auto& [change, failures] = GetParam();
  std::string before;
  std::string after;
  {
    Trial clean;
    before = StateOf(*clean.server);
    ASSERT_TRUE(clean.Apply(change));
    after = StateOf(*clean.server);
    ASSERT_NE(before, after);
  }
  bool failed = true;
  for (size_t successes = 0; failed; ++successes) {
    SCOPED_TRACE(fmt::format("after {} operations", successes));
    Trial trial;
    trial.disk.Plan(successes, failures);
    const bool acknowledged = trial.Apply(change);
    failed = trial.disk.Heal();
    ASSERT_TRUE(failed || (acknowledged && successes > 2));

    const Folder elsewhere;
    trial.disk.CutPowerInto(elsewhere.Path("cut"));
    if (failures == 1) {
      EXPECT_EQ(StateOf(*trial.server), acknowledged ? after : before);
      // The failure was that one request's.
      EXPECT_TRUE(acknowledged || trial.Apply(change));
    }
    trial.server.reset();
    for (const std::string& data_dir : {elsewhere.Path("cut/data"), trial.folder.Path("data")}) {
      const std::string found = trial.AfterRestartIn(data_dir);
      EXPECT_TRUE(found == after || (found == before && !acknowledged)) << data_dir << "\n"
                                                                        << found;
    }
  }
}

// A job that is to delete its dataset, on a disk that fails from some operation of its end on.
struct EndingJob {
  explicit EndingJob(size_t successes) {
    server->Call("UploadDataset", fmt::format("name: 'd' {}", kRows));
    id = server
             ->Call<v1::StartJobResponse>("StartJob",
                                          "spec { name: 'm' dataset: 'd' valid_dataset: 'd' "
                                          "delete_datasets: true options { epochs: 10000000 } }")
             .job()
             .id();
    const server::JobTable& table = server->host.jobs->table();
    for (uint64_t revision = 0; table.Get(id).state() == v1::Job::STATE_QUEUED;)
      table.AwaitChange(id, revision, kNoHurry);
    disk.Plan(successes, 1000);
    try {
      server->Call("CancelJob", fmt::format("id: '{}'", id));
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kResourceExhausted) << error.what();
    }
    failed = disk.Heal();
  }

  static server::Options WithoutCheckpoints(const std::string& data_dir) {
    server::Options options = OptionsIn(data_dir);
    options.checkpoint_seconds = 3600;
    return options;
  }

  Folder folder;
  FaultyDisk disk{folder.Path()};
  std::optional<LocalHost> server{std::in_place, WithoutCheckpoints(folder.Path("data"))};
  std::string id;
  bool failed = false;
};

TEST(JobEnd, APowerCutLeavesTheJobEndedWithoutItsDatasetOrGoingOnWithIt) {
  std::set<bool> outcomes;
  bool failed = true;
  for (size_t successes = 0; failed; ++successes) {
    SCOPED_TRACE(fmt::format("after {} operations", successes));
    EndingJob job(successes);
    failed = job.failed;
    const Folder elsewhere;
    job.disk.CutPowerInto(elsewhere.Path("cut"));

    testing::internal::CaptureStderr();
    {
      const LocalHost restarted(OptionsIn(elsewhere.Path("cut/data")));
      const bool ended =
          restarted.host.jobs->table().Get(job.id).state() == v1::Job::STATE_CANCELLED;
      EXPECT_EQ(restarted.host.datasets->List("", 1).empty(), ended);
      outcomes.insert(ended);
    }
    EXPECT_THAT(testing::internal::GetCapturedStderr(),
                testing::Not(testing::ContainsRegex("warning|error")));
  }
  EXPECT_EQ(outcomes.size(), 2);
}

TEST(JobEnd, IsRecordedOnceTheDiskHasRoomAgain) {
  EndingJob job(0);
  ASSERT_TRUE(job.failed);
  job.server->host.jobs->Tidy();
  job.server.emplace(OptionsIn(job.folder.Path("data")));
  EXPECT_EQ(job.server->host.jobs->table().Get(job.id).state(), v1::Job::STATE_CANCELLED);
}

TEST(JobEnd, ARestartSparesALaterDatasetOfTheSameName) {
  bool failed = true;
  for (size_t successes = 0; failed; ++successes) {
    SCOPED_TRACE(fmt::format("after {} operations", successes));
    EndingJob job(successes);
    failed = job.failed;
    if (!job.server->host.datasets->List("", 1).empty())
      job.server->Call("DeleteDataset", "name: 'd'");
    job.server->Call("UploadDataset", fmt::format("name: 'd' {}", kRows));

    job.server.emplace(OptionsIn(job.folder.Path("data")));
    job.server->Call("CancelJob", fmt::format("id: '{}'", job.id));
    EXPECT_EQ(StateOf(*job.server), "d with 2 rows\n");
  }
}

// A slow disk stands in for a large dataset: StartJob is held where it opens the rows.
TEST(JobEnd, DoesNotWaitForAnotherJobsRowsToBeRead) {
  struct SlowRows final : FileSystem {
    SlowRows() { Replace(this); }
    ~SlowRows() override { Replace(nullptr); }
    int Open(const char* path, int flags, mode_t mode) override {
      if (std::string_view(path).ends_with("large.rows") && !opened.exchange(true)) {
        reached.set_value();
        released.get_future().wait();
      }
      return FileSystem::Open(path, flags, mode);
    }
    std::atomic<bool> opened = false;
    std::promise<void> reached;
    std::promise<void> released;
  } disk;
  const Folder folder;
  LocalHost server(EndingJob::WithoutCheckpoints(folder.Path("data")));
  const auto start = [&](const char* name) {
    server.Call("UploadDataset", fmt::format("name: '{}' {}", name, kRows));
    const std::string request =
        fmt::format("spec {{ name: '{0}' dataset: '{0}' options {{ epochs: 10000000 }} }}", name);
    return server.Call<v1::StartJobResponse>("StartJob", request).job().id();
  };
  const std::string small = start("small");
  auto starting = std::async(std::launch::async, start, "large");
  disk.reached.get_future().wait();
  auto ending = std::async(std::launch::async,
                           [&] { server.Call("CancelJob", fmt::format("id: '{}'", small)); });
  EXPECT_EQ(ending.wait_for(std::chrono::seconds(20)), std::future_status::ready);
  disk.released.set_value();
  ending.get();
  starting.get();
}

}  // namespace
}  // namespace rbm::test
