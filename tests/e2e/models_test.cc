#include <atomic>
#include <thread>

#include "tests/e2e/harness.h"

namespace rbm::test {
namespace {

using Numbers = std::vector<int64_t>;
namespace fs = std::filesystem;

class ModelsTest : public Service {
 protected:
  const Model first = ModelOf(RandomRbm(4, 3, 1, 1));
  const Model second = ModelOf(RandomRbm(4, 5, 1, 2));
  const v1::Matrix row = wire::Pack(MatrixOf({{1, 0, 0, 1}}).view());
};

TEST_F(ModelsTest, VersionsTagsAndRollbacksSurviveACrash) {
  EXPECT_EQ(Import("m", first), 1);
  EXPECT_EQ(Import("m", second), 2);
  Rbm({"tag", "m@1", "prod"});
  Rbm({"tag", "m", "prod"});
  Rbm({"restore", "m@1"});
  Restart();
  EXPECT_EQ(Rbm({"show", "m"})["version"], 1);
  EXPECT_TRUE(Export("m") == first);
  EXPECT_TRUE(Export("m@prod") == second);
  EXPECT_EQ(Import("m", first), 3);
}

TEST_F(ModelsTest, OnlyVersionsThatNothingPointsAtCanBeDeleted) {
  for (int i = 0; i < 3; ++i) Import("m", first);
  Rbm({"tag", "m@2", "prod"});
  EXPECT_CONTAINS(RbmError({"delete", "m@3"}), "current");
  EXPECT_CONTAINS(RbmError({"delete", "m@2"}), "has the tag prod");
  Rbm({"restore", "m", "1"});
  Rbm({"delete", "m@3"});
  Rbm({"tag", "m", "prod", "--remove"});
  Rbm({"delete", "m@2"});
  EXPECT_FALSE(fs::exists(folder.Path("data/models/m/2.safetensors")));
  EXPECT_EQ(Import("m", second), 4);
  EXPECT_EQ(Versions("m"), (Numbers{1, 4}));
}

TEST_F(ModelsTest, ADeletedModelLeavesNothingForOneOfTheSameName) {
  Import("m", first);
  EXPECT_TRUE(Export("m@1") == first);
  Rbm({"delete", "m"});
  EXPECT_TRUE(fs::is_empty(folder.Path("data/models")));
  EXPECT_FAILS(kNotFound, "no model m", Export("m"));
  Import("m", second);
  EXPECT_TRUE(Export("m@1") == second);
}

TEST_F(ModelsTest, ARunOfOnlineUpdatesKeepsItsLastTenAndItsTags) {
  Create("m", 4);
  for (int i = 0; i < 14; ++i) {
    if (TrainBatch("m", row).version() == 3) Rbm({"tag", "m", "kept"});
  }
  EXPECT_EQ(Versions("m"), (Numbers{1, 3, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}));
  // An import breaks the run, so its end stays.
  Import("m", first);
  for (int i = 0; i < 11; ++i) TrainBatch("m", row);
  EXPECT_EQ(Versions("m").size(), 12U + 1 + 10);
  // Besides the versions: the manifest and one trainer.
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.Path("data/models/m")), {}), 23 + 2);
}

TEST_F(ModelsTest, ListsComeInPages) {
  for (const char* name : {"c", "a", "b"}) Create(name, 2);
  const auto page = Ask(client, &Models::ListModels, "page_size: 2");
  ASSERT_EQ(page.models_size(), 2);
  EXPECT_EQ(page.models(1).name(), "b");
  const auto rest =
      Ask(client, &Models::ListModels, "page_size: 1 page_token: '" + page.next_page_token() + "'");
  EXPECT_EQ(rest.models(0).name(), "c");
  EXPECT_EQ(rest.next_page_token(), "");
  EXPECT_REJECTED("page token", Ask(client, &Models::ListModels, "page_token: 'b'"));
  EXPECT_REJECTED("negative", Ask(client, &Models::ListModels, "page_size: -1"));
}

TEST_F(ModelsTest, CreatingTwiceFailsUnlessItIsARetry) {
  const std::string request = "name: 'm' visible_units: 3 request_id: 'once'";
  EXPECT_EQ(Ask(client, &Models::CreateModel, request).seed(),
            Ask(client, &Models::CreateModel, request).seed());
  EXPECT_FAILS(kAlreadyExists, "already", Create("m", 3));
}

TEST_F(ModelsTest, AModelLargerThanOneMessageGoesBothWays) {
  const Model large = ModelOf(RandomRbm(1500, 1000, 0.1));
  Import("m", large);
  Rbm({"export", "m", "-o", folder.Path("m.safetensors")});
  Rbm({"import", "copy", folder.Path("m.safetensors")});
  EXPECT_TRUE(Export("copy") == large);
}

TEST_F(ModelsTest, DamageIsReportedAndLeftInPlaceWhileTheRestIsServed) {
  for (const char* name : {"bad-file", "bad-manifest", "good"}) Import(name, first);
  Stop(SIGKILL);
  for (const char* path :
       {"data/models/bad-file/1.safetensors", "data/models/bad-manifest/manifest"}) {
    std::string bytes = folder.Read(path);
    bytes.back() ^= 1;
    folder.Write(path, bytes);
  }
  folder.Write("data/models/good/2.safetensors", "never committed");
  Start();
  EXPECT_FAILS(kDataLoss, "checksum", Export("bad-file"));
  EXPECT_FAILS(kDataLoss, "damaged", Export("bad-manifest"));
  EXPECT_CONTAINS(RbmError({"import", "bad-manifest", folder.Path("import.safetensors")}),
                  "damaged");
  EXPECT_TRUE(fs::exists(folder.Path("data/models/bad-manifest/1.safetensors")));
  EXPECT_FALSE(fs::exists(folder.Path("data/models/good/2.safetensors")));
  EXPECT_TRUE(Export("good") == first);
  EXPECT_EQ(Rbm({"list"})["models"].size(), 3U);
}

TEST_F(ModelsTest, ConcurrentUpdatesAreAllApplied) {
  Create("m", 4);
  std::vector<std::jthread> writers(4);
  for (std::jthread& writer : writers) {
    writer = std::jthread([&] {
      for (int i = 0; i < 10; ++i) {
        TrainBatch("m", row);
        Export("m");
      }
    });
  }
  writers.clear();
  const nlohmann::json shown = Rbm({"show", "m"});
  EXPECT_EQ(shown["version"], 41);
  EXPECT_EQ(shown["training"]["train_rows"], 40);
}

TEST_F(ModelsTest, ASecondServerCanShareNeitherTheDataNorThePort) {
  const Finished same_data =
      Process({"rbm-server"}, {"RBM_LISTEN=127.0.0.1:0", "RBM_DATA_DIR=" + folder.Path("data")})
          .Finish();
  EXPECT_EQ(same_data.exit_code, 1);
  EXPECT_CONTAINS(same_data.err, "another server is using");
  const Finished same_port =
      Process({"rbm-server", "--listen", address, "--data-dir", folder.Path("other")}).Finish();
  EXPECT_EQ(same_port.exit_code, 1);
  EXPECT_CONTAINS(same_port.err, "cannot listen");
}

}  // namespace
}  // namespace rbm::test
