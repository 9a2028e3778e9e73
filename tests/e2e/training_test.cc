#include "tests/e2e/harness.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

class TrainingTest : public Service {
 protected:
  std::string File(const Matrix& table) const { return WriteTable(folder.Path("rows.npy"), table); }

  const Matrix rows = ToMatrix(NoisyPatterns(200, 12).view());
  const v1::Matrix batch = wire::Pack(rows.view().Slice(0, 45));
};

TEST_F(TrainingTest, ARetriedBatchIsAppliedOnceEvenAfterACrash) {
  Create("m", 12);
  EXPECT_FALSE(TrainBatch("m", batch, "first").repeated());
  TrainBatch("m", batch, "second");
  const std::string before = ExportFile("m");
  Restart();
  const v1::TrainBatchResponse retry = TrainBatch("m", batch, "first");
  EXPECT_TRUE(retry.repeated());
  EXPECT_EQ(retry.version(), 2);
  EXPECT_TRUE(ExportFile("m") == before);
  EXPECT_REJECTED("different request", TrainBatch("m", wire::Pack(rows.view()), "first"));
}

TEST_F(TrainingTest, CrashesBetweenBatchesLoseNoneOfTheTrainersState) {
  const Matrix grey = RandomFloats(1400, 12);
  for (const std::string sampler : {"pcd", "pt"}) {
    const auto send = [&](const std::string& name, size_t first, size_t count) {
      auto request = Parse<v1::TrainBatchRequest>(fmt::format("name: '{}'", name));
      if (first == 0)
        request.mutable_options()->set_sampler(sampler == "pt" ? v1::SAMPLER_PT : v1::SAMPLER_PCD);
      if (first == 0) request.mutable_options()->set_batch_size(12);
      *request.mutable_rows() = wire::Pack(grey.view().Slice(first, count));
      client->Call(&Training::TrainBatch, request);
    };
    Create(sampler + "-whole", 12);
    Create(sampler + "-parts", 12);
    send(sampler + "-whole", 0, 1400);
    for (const auto& [first, count] : {std::pair{0, 5}, {5, 590}, {595, 805}}) {
      send(sampler + "-parts", first, count);
      Restart();
    }
    EXPECT_TRUE(ExportFile(sampler + "-parts") == ExportFile(sampler + "-whole")) << sampler;
  }
}

TEST_F(TrainingTest, ThreadsAndChunksChangeNoBitOfTheModel) {
  // Bits at first, so that the dataset must be widened at different points.
  Matrix table = ToMatrix(NoisyPatterns(700, 400).view());
  table(650, 7) = 0.5F;
  const auto train = [&](size_t chunk_rows) {
    const std::string spec =
        fmt::format("name: 'm' dataset: '{}' options {{ seed: 5 epochs: 4 hidden_units: 400 }}",
                    Upload(table, chunk_rows));
    client->Await(client->Start(Parse<v1::JobSpec>(spec)).id());
    return ExportFile("m");
  };
  const std::string on_two_threads = train(700);
  Stop(SIGTERM);
  Start({"--threads", "1"});
  EXPECT_TRUE(train(33) == on_two_threads);
}

TEST_F(TrainingTest, ACancelledJobAddsNothingAndFreesItsModel) {
  Create("m", 12);
  const std::string id = StartEndlessJob("m", rows);
  Await([&] { return GetJob(id).training().updates() > 0; });
  EXPECT_FAILS(kFailedPrecondition, id, TrainBatch("m", batch));
  EXPECT_CONTAINS(RbmError({"train", "m", File(rows)}), "is being trained");
  EXPECT_CONTAINS(RbmError({"delete", "m"}), "is being trained");
  EXPECT_CONTAINS(RbmError({"datasets", "--delete", GetJob(id).spec().dataset()}), "in use");
  EXPECT_EQ(client->Features("m", rows.view()).rows(), 200U);

  EXPECT_EQ(Rbm({"cancel", "m"})["state"], "cancelled");
  EXPECT_FAILS(kCancelled, "added no version", client->Await(id));
  EXPECT_TRUE(Rbm({"datasets"})["datasets"].empty());
  Restart();
  EXPECT_EQ(GetJob(id).state(), v1::Job::STATE_CANCELLED);
  EXPECT_EQ(TrainBatch("m", batch).version(), 2);
}

TEST_F(TrainingTest, AJobThatStillWaitsCanBeCancelled) {
  std::string last;
  for (int i = 0; i < 6; ++i) last = StartEndlessJob(fmt::format("m{}", i), rows);
  EXPECT_EQ(GetJob(last).state(), v1::Job::STATE_QUEUED);
  EXPECT_EQ(Rbm({"cancel", last})["state"], "cancelled");
  EXPECT_EQ(Rbm({"jobs"})["jobs"].size(), 6U);
}

TEST_F(TrainingTest, AJobOutlivesItsCallerAndTheServer) {
  Process caller(RbmCommand({"train", "m", File(rows), "--epochs", "10000000"}));
  Await([&] { return !Rbm({"jobs"})["jobs"].empty(); });
  const std::string id = Rbm({"jobs"})["jobs"][0]["id"];
  caller.Finish(SIGTERM);
  for (const int signal : {SIGTERM, SIGKILL}) {
    Await([&] { return GetJob(id).training().updates() > 0; });
    EXPECT_EQ(Stop(signal).exit_code, signal == SIGTERM ? 0 : -SIGKILL);
    Start();
  }
  Await([&] { return GetJob(id).training().updates() > 0; });
  EXPECT_EQ(GetJob(id).state(), v1::Job::STATE_RUNNING);
}

TEST_F(TrainingTest, ARetriedStartGetsTheSameJob) {
  const std::string request = fmt::format(
      "request_id: 'r' spec {{ name: 'm' dataset: '{}' options {{ epochs: 1 }} }}", Upload(rows));
  const std::string id = Ask(client, &Training::StartJob, request).job().id();
  client->Await(id);
  Restart();
  EXPECT_EQ(Ask(client, &Training::StartJob, request).job().id(), id);
  EXPECT_EQ(Versions("m").size(), 1U);
  EXPECT_EQ(Rbm({"datasets"})["datasets"][0]["rows"], 200);
}

TEST_F(TrainingTest, FewerRowsThanOneMinibatchAreLearned) {
  const Matrix few = MatrixOf({{1, 1, 0, 0}, {0, 0, 1, 1}, {1, 1, 0, 0}});
  Rbm({"train", "m", File(few), "--seed", "1"});
  Rbm({"reconstruct", "m", File(few), "-o", folder.Path("out.npy")});
  EXPECT_LT(LargestDifference(ReadNumbers(folder.Path("out.npy")).view(), few.view()), 0.1);
}

TEST_F(TrainingTest, AShortLastMinibatchCounts) {
  Matrix table(101, 2);
  table(100, 1) = 1;
  const auto trained = Rbm({"train", "m", File(table), "--batch-size", "100", "--epochs", "1500",
                            "--valid-fraction", "0", "--hidden", "2", "--seed", "1"});
  EXPECT_EQ(trained["training"]["updates"], 3000);
  EXPECT_NEAR(Joint(RbmOf(Export("m"))).marginal(Side::kVisible)[2], 1.0 / 101, 0.004);
}

TEST_F(TrainingTest, ConstantColumnsStayFiniteAndConstant) {
  Matrix table = rows;
  for (size_t r = 0; r < table.rows(); ++r) std::tie(table(r, 0), table(r, 1)) = std::pair{0, 1};
  Rbm({"train", "m", File(table), "--epochs", "300", "--seed", "1"});
  Rbm({"reconstruct", "m", File(table), "-o", folder.Path("out.npy")});
  const Matrix out = ReadNumbers(folder.Path("out.npy"));
  EXPECT_LT(out(0, 0), 0.02);
  EXPECT_GT(out(0, 1), 0.98);
  EXPECT_GT(Rbm({"evaluate", "m", File(rows)})["log_likelihood"], -40);
}

TEST_F(TrainingTest, ContinuingAndUpdatingInheritTheColumns) {
  const std::string file = folder.Write("a.csv", "x,y\n0,8\n8,0\n");
  const std::string swapped = folder.Write("b.csv", "y,x\n8,0\n");
  Rbm({"train", "m", file, "--scale", "8", "--hidden", "3", "--epochs", "1"});
  EXPECT_EQ(Rbm({"update", "m", swapped})["version"], 2);
  Rbm({"train", "m", swapped, "--continue", "--epochs", "500"});
  const Model model = Export("m");
  EXPECT_EQ(model.columns, (Columns{{{"x"}, {"y"}}, 8}));
  EXPECT_GT(Joint(RbmOf(model)).marginal(Side::kVisible)[2], 0.6);
  EXPECT_EQ(Rbm({"show", "m"})["parent"], 2);
  EXPECT_CONTAINS(RbmError({"update", "m", file, "--hidden", "4"}), "has 3 hidden units");
  EXPECT_CONTAINS(RbmError({"train", "m", file, "--continue", "--scale", "9"}), "has the scale 8");
}

TEST_F(TrainingTest, AnUpdateMakesTheModelAndAddsOneVersionOrNone) {
  Matrix table = ToMatrix(NoisyPatterns(40'000, 12).view());
  EXPECT_EQ(Rbm({"update", "m", File(table), "--hidden", "6"})["version"], 1);
  EXPECT_GT(Rbm({"evaluate", "m", File(rows)})["log_likelihood"], -5);
  table(39'999, 3) = -1;
  EXPECT_CONTAINS(RbmError({"update", "m", File(table)}), "row 40000, column 4");
  EXPECT_EQ(Versions("m").size(), 1U);
  EXPECT_TRUE(Rbm({"datasets"})["datasets"].empty());
}

TEST_F(TrainingTest, ARunThatDivergesPublishesNothing) {
  for (const char* command : {"train", "update"}) {
    EXPECT_CONTAINS(RbmError({command, "m", File(rows), "--learning-rate", "1e6"}), "diverged");
  }
  EXPECT_TRUE(Rbm({"list"})["models"].empty());
  EXPECT_TRUE(Rbm({"datasets"})["datasets"].empty());
}

TEST_F(TrainingTest, DiagnosesReachTheJobAndTheVersion) {
  const auto trained = Rbm({"train", "m", File(ToMatrix(RandomBits(100, 60, 0.5).view())),
                            "--hidden", "40", "--seed", "1"});
  EXPECT_EQ(GetJob(trained["job"]).training().diagnoses(0).kind(), v1::Diagnosis::KIND_OVERFITTING);
  EXPECT_EQ(Rbm({"show", "m"})["diagnoses"][0]["kind"], "overfitting");
}

TEST_F(TrainingTest, AnUploadThatIsCutOffLeavesNothing) {
  for (int round = 0; round < 20; ++round) {
    int chunks = 0;
    EXPECT_REJECTED("gave up", client->Upload({}, [&](v1::Matrix& chunk) {
      if (++chunks == 3) Reject("gave up");
      chunk = batch;
      return true;
    }));
  }
  Await([&] { return std::filesystem::is_empty(folder.Path("data/datasets")); });
  EXPECT_TRUE(Rbm({"datasets"})["datasets"].empty());
}

}  // namespace
}  // namespace rbm::test
