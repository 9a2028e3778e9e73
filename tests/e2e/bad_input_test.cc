#include "tests/e2e/harness.h"

namespace rbm::test {
namespace {

using BadInput = Service;

TEST_F(BadInput, EveryCallThatTakesRowsNamesTheFaultAndChangesNothing) {
  Import("m", ModelOf(RandomRbm(2, 2, 1)));
  const std::string before = ExportFile("m");
  const std::pair<const char*, const char*> faults[] = {
      {"rows: 1 columns: 3 values: [0, 1, 0]", "3 columns, but the model takes 2"},
      {"rows: 2 columns: 2 values: [0, 1, 0]", "need 4 values, not 3"},
      {"rows: 1 columns: 2 encoding: ENCODING_FLOAT32 data: 'abc'", "need 8 bytes, not 3"},
      {"rows: 2147483648 columns: 2 encoding: ENCODING_FLOAT32", "need 17179869184 bytes, not 0"},
      {"rows: 4294967295 columns: 4294967295 encoding: ENCODING_FLOAT32 data: 'abcd'",
       "past the limit"},
      {"rows: 2 columns: 2 values: [0, 1, inf, 0]", "row 2, column 1: inf is not a finite number"},
      {"rows: 2 columns: 2 cells: ['0', '1', '0', 'x']", "row 2, column 2: \"x\" is not a number"},
      {"rows: 2 columns: 2 cells: ['0']", "need 4 values, not 1"},
      {"rows: 1 columns: 2 sparse { row_offsets: [0, 1] column_indices: [1] values: [3] }",
       "row 1, column 2: 3 is outside"},
      {"rows: 2 columns: 2 values: [0, 1, 0, 1.5]", "row 2, column 2: 1.5 is outside [0, 1]"},
      {"rows: 1 columns: 2 values: [-0.5, 1]", "row 1, column 1: -0.5 is outside"},
      {R"(rows: 1 columns: 2 encoding: ENCODING_UINT8 data: "\0\xff")", "255 is outside"},
      {"", "the batch is empty"},
      {"rows: 0 columns: 2", "the batch is empty"},
      {"rows: 1 columns: 2 data: 'ab'", "needs an encoding"},
      {"rows: 1 columns: 2 encoding: 77 data: 'ab'", "unknown encoding 77"},
      {"rows: 1 columns: 2 values: [0, 1] data: 'ab'", "only one of"},
      {R"(rows: 1 columns: 2 encoding: ENCODING_BITS data: "\x80")", "least significant bit first"},
      {"rows: 1 columns: 2 sparse { row_offsets: [0, 1] column_indices: [2] }", "column index 2"},
      {"rows: 2 columns: 2 sparse { row_offsets: [0, 9, 1] column_indices: [0] }", "row offsets"},
      {"rows: 1 columns: 2 values: [0, 1] column_names: ['a']", "cannot have 1 names"},
  };
  for (const auto& fault : faults) {
    SCOPED_TRACE(fault.first);
    const std::string matrix = fmt::format("{{ {} }}", fault.first);
    const char* cause = fault.second;
    EXPECT_REJECTED(cause, Ask(client, &Training::TrainBatch, "name: 'm' rows " + matrix));
    EXPECT_REJECTED(cause, Ask(client, &Inference::ComputeFeatures, "model: 'm' rows " + matrix));
    EXPECT_REJECTED(cause, Ask(client, &Inference::Reconstruct, "model: 'm' rows " + matrix));
    EXPECT_REJECTED(cause, Ask(client, &Inference::Decode, "model: 'm' hidden " + matrix));
    EXPECT_REJECTED(cause, Ask(client, &Inference::Sample, "model: 'm' count: 1 start " + matrix));
    EXPECT_REJECTED(cause, Ask(client, &Inference::Impute, "model: 'm' rows " + matrix));
    EXPECT_REJECTED(cause, Ask(client, &Inference::Score, "model: 'm' rows " + matrix));
    EXPECT_REJECTED(cause, Ask(client, &Inference::Evaluate, "model: 'm' rows " + matrix));
  }
  EXPECT_REJECTED(
      "row 1, column 2: a hidden value cannot be missing",
      Ask(client, &Inference::Decode, "model: 'm' hidden { rows: 1 columns: 2 values: [0, nan] }"));
  EXPECT_TRUE(ExportFile("m") == before);
  EXPECT_EQ(Versions("m").size(), 1U);
}

TEST_F(BadInput, BadUploadsLeaveNoDataset) {
  const auto upload = [&](Words chunks) {
    client->Upload({}, [&](v1::Matrix& chunk) {
      if (chunks.empty()) return false;
      chunk = Parse<v1::Matrix>(chunks.front());
      chunks.erase(chunks.begin());
      return true;
    });
  };
  const std::string good = "rows: 1 columns: 2 values: [0, 1]";
  EXPECT_REJECTED("empty", upload({}));
  EXPECT_REJECTED("row 2 has 1 columns", upload({good, "rows: 1 columns: 1 values: [0]"}));
  EXPECT_REJECTED("row 2, column 2: inf", upload({good, "rows: 1 columns: 2 values: [0, inf]"}));
  EXPECT_TRUE(std::filesystem::is_empty(folder.Path("data/datasets")));
}

TEST_F(BadInput, BadAndUnknownNames) {
  Create("m", 2);
  for (const std::string& name : Words{"", "M", "1m", "m-", "../m", "/m", "m.draft",
                                       std::string(64, 'm'), std::string(10'000, 'm')}) {
    EXPECT_REJECTED("is no model name", Create(name, 2));
    EXPECT_REJECTED("is no model name", Export(name));
    EXPECT_REJECTED("is no model name", Ask(client, &Models::DeleteModel, "name: '" + name + "'"));
    EXPECT_REJECTED("is no dataset name",
                    Ask(client, &Training::DeleteDataset, "name: '" + name + "'"));
    EXPECT_REJECTED("is no tag name",
                    Ask(client, &Models::TagVersion, "model: 'm' tag: '" + name + "'"));
  }
  for (const char* reference : {"m@", "m@0", "m@-1", "m@1x", "m@99999999999999999999"}) {
    EXPECT_REJECTED("neither a version number nor a tag", Export(reference));
  }
  EXPECT_FAILS(kNotFound, "no model other", Export("other"));
  EXPECT_FAILS(kNotFound, "no model other",
               TrainBatch("other", wire::Pack(MatrixOf({{0, 1}}).view())));
  EXPECT_FAILS(kNotFound, "no version 2", Export("m@2"));
  EXPECT_FAILS(kNotFound, "no tag prod", Export("m@prod"));
  EXPECT_FAILS(kNotFound, "no job", GetJob("job-1"));
  EXPECT_FAILS(kNotFound, "no job", Ask(client, &Training::CancelJob, "id: 'job-1'"));
  EXPECT_FAILS(kNotFound, "no dataset d",
               client->Start(Parse<v1::JobSpec>("name: 'm' dataset: 'd'")));
}

TEST_F(BadInput, SizesPastALimitAreRefusedBeforeAnyWork) {
  Import("wide", ModelOf(RandomRbm(1, 10'000, 1)));
  auto request = Parse<v1::ComputeFeaturesRequest>("model: 'wide'");
  *request.mutable_rows() = wire::Pack(Matrix(1'000'000, 1).view());
  EXPECT_FAILS(kResourceExhausted, "too large for one message",
               client->Call(&Inference::ComputeFeatures, request));
  EXPECT_FAILS(kResourceExhausted, "too large",
               Ask(client, &Inference::Sample, "model: 'wide' count: 4294967295"));
  EXPECT_REJECTED("steps must be",
                  Ask(client, &Inference::Sample, "model: 'wide' count: 1 steps: 4294967295"));
  EXPECT_REJECTED("count must be", Ask(client, &Inference::Sample, "model: 'wide'"));
  EXPECT_REJECTED("a layer has 1 to", Create("empty", 0));
  EXPECT_REJECTED("past the limit", Ask(client, &Models::CreateModel,
                                        "name: 'm' visible_units: 1000000 hidden_units: 1000000"));
}

}  // namespace
}  // namespace rbm::test
