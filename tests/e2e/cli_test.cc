#include "proto/wire/limits.h"
#include "tests/e2e/harness.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

namespace fs = std::filesystem;
using Cli = Service;

constexpr const char* kFashion = "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz";

TEST_F(Cli, TakesAndGivesFilesFarLargerThanOneMessage) {
  EXPECT_EQ(Rbm({"train", "fashion", kFashion, "--hidden", "16", "--epochs", "1", "--seed",
                 "1"})["version"],
            1);
  Rbm({"reconstruct", "fashion", kFashion, "-o", folder.Path("out.npy")});
  EXPECT_GT(fs::file_size(folder.Path("out.npy")), 2U * wire::kMaxMessageBytes);
  Rbm({"features", "fashion", folder.Path("out.npy"), "-o", folder.Path("features.csv")});

  const Matrix reconstructions = ReadNumbers(folder.Path("out.npy"));
  Matrix expected(60'000, 16);
  Infer(RbmOf(Export("fashion")), Side::kHidden, reconstructions.view(),
        {.means = expected.view()});
  EXPECT_LT(LargestDifference(ReadNumbers(folder.Path("features.csv")).view(), expected.view()),
            1e-5);
  // Independent pixels score about -385.
  EXPECT_GT(Rbm({"show", "fashion"})["training"]["chosen"]["valid_log_likelihood"], -320);
  EXPECT_TRUE(fs::is_empty(folder.Path("data/datasets")));
}

TEST_F(Cli, DrawsPicturesInAGrid) {
  Import("m", ModelOf(RandomRbm(32 * 16, 3, 1), {.image = {32, 16}}));
  Rbm({"sample", "m", "-n", "5", "--steps", "2", "-o", folder.Path("samples.png")});
  const std::string png = folder.Read("samples.png");
  EXPECT_TRUE(png.starts_with("\x89PNG"));
  // The low bytes of the width and the height: three by two pictures at twice their size, and gaps.
  EXPECT_EQ(static_cast<uint8_t>(png[19]), 3 * 34 + 2);
  EXPECT_EQ(static_cast<uint8_t>(png[23]), 2 * 66 + 2);
  Rbm({"filters", "m", "-o", folder.Path("filters.npy")});
  EXPECT_EQ(ReadNumbers(folder.Path("filters.npy")), RbmOf(Export("m")).transposed);
}

TEST_F(Cli, TheReportIsOnePageInWhichNamesStayText) {
  const std::string file = WriteTable(
      folder.Path("<b>.csv"), ToMatrix(NoisyPatterns(100, 3).view()), {{"<script>", "a&b", "c"}});
  Rbm({"train", "m", file, "--epochs", "20"});
  for (const Words& command : {Words{"report", "m", "-o", folder.Path("m.html")},
                               Words{"report", "m", file, "-o", folder.Path("m.html")}}) {
    Rbm(command);
    const std::string page = folder.Read("m.html");
    for (const char* part :
         {"Diagnoses", "<polyline", "Filters", "Samples", "Reconstructions", "&lt;script&gt;"})
      EXPECT_CONTAINS(page, part);
    for (const char* part : {"<script", "<b>", "http"}) EXPECT_FALSE(Contains(page, part)) << part;
  }
}

TEST_F(Cli, AFailureLeavesAnEarlierOutputAloneAndNoPartialOne) {
  Import("m", ModelOf(RandomRbm(2, 2, 1)));
  Matrix rows(40'000, 2);
  rows(39'000, 1) = 7;
  const std::string file = WriteTable(folder.Path("rows.npy"), rows);
  const std::string output = folder.Write("out/result.csv", "earlier");
  for (const char* command : {"features", "reconstruct", "decode", "score"}) {
    EXPECT_CONTAINS(RbmError({command, "m", file, "-o", output}),
                    "rows.npy: row 39001, column 2: 7 is outside");
  }
  EXPECT_EQ(folder.Read("out/result.csv"), "earlier");

  Process sampling(
      RbmCommand({"sample", "m", "-n", "1000000", "--steps", "1000000", "-o", output}));
  const auto files = [&] { return std::distance(fs::directory_iterator(folder.Path("out")), {}); };
  Await([&] { return files() == 2; });
  Rbm({"health"});
  EXPECT_EQ(sampling.Finish(SIGTERM).exit_code, -SIGTERM);
  EXPECT_EQ(files(), 1);
}

TEST_F(Cli, MistakesGetOneLineWithTheCause) {
  Create("m", 2);
  const std::string file = folder.Write("rows.csv", "0,1\n");
  EXPECT_CONTAINS(RbmError({}), "rbm --help");
  EXPECT_CONTAINS(RbmError({"features", "m", file}), "--output is required");
  EXPECT_CONTAINS(RbmError({"features", "m", file, "-o", folder.Path("out.txt")}),
                  ".npy, .csv or .png");
  EXPECT_CONTAINS(RbmError({"features", "m", file, "-o", folder.Path("no/out.csv")}),
                  "no/out.csv: No such file");
  EXPECT_CONTAINS(RbmError({"train", "m", folder.Path("new\nline.csv")}),
                  "new line.csv: No such file");
  EXPECT_CONTAINS(RbmError({"train", "m", file, "--epochs", "-1"}),
                  "--epochs takes a whole number");
  EXPECT_CONTAINS(RbmError({"train", "m", file, "--hidden", "0"}), "and 0 hidden");
  EXPECT_CONTAINS(
      RbmError({"train", "m", file, "--valid", folder.Write("bad.csv", "0,1\n1\n0,0\n")}),
      "bad.csv: line 2");
  EXPECT_CONTAINS(RbmError({"train", "m", file, "--valid", folder.Write("wide.csv", "0,1,1\n")}),
                  "wide.csv: in the validation rows");
  EXPECT_CONTAINS(RbmError({"import", "m", file}), "not a safetensors file");
  EXPECT_TRUE(Rbm({"datasets"})["datasets"].empty());
}

TEST_F(Cli, WithoutAServerItSaysHowToStartOne) {
  Stop(SIGTERM);
  EXPECT_CONTAINS(RbmError({"health"}), "start one with `rbm-server`");
}

TEST_F(Cli, LoopbackBypassesAProxy) {
  // The proxy is the server itself, which speaks no HTTP/1.
  EXPECT_EQ(Process({"rbm", "health"}, {"RBM_SERVER=" + address, "http_proxy=http://" + address})
                .Finish()
                .out,
            "ready\n");
}

TEST_F(Cli, TheExampleProgramTellsItsPatternsApart) {
  const Finished run = Process({"rbm-example", address}).Finish();
  EXPECT_CONTAINS(run.out, "trained example@1");
  const Matrix features = client->Features(
      "example", MatrixOf({{1, 1, 1, 1, 0, 0, 0, 0}, {0, 0, 0, 0, 1, 1, 1, 1}}).view());
  EXPECT_GT(LargestDifference(features.view().Slice(0, 1), features.view().Slice(1, 1)), 0.9);
}

}  // namespace
}  // namespace rbm::test
