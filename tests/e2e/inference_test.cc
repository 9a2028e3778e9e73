#include <grpcpp/create_channel.h>

#include "core/kernels/packing.h"
#include "tests/e2e/harness.h"
#include "tests/support/tables.h"

namespace rbm::test {
namespace {

Matrix Conditional(const Matrix& weights, const Layer& layer, RowsView given) {
  Matrix chances(given.rows(), layer.size());
  for (size_t r = 0; r < chances.rows(); ++r) {
    for (size_t u = 0; u < chances.cols(); ++u)
      chances(r, u) = static_cast<float>(Sigmoid(Field(weights, layer.bias, given, r, u)));
  }
  return chances;
}

class InferenceTest : public Service {
 protected:
  InferenceTest() { Import("m", model); }

  v1::Matrix Features(const std::string& fields) const {
    return Ask(client, &Inference::ComputeFeatures, "model: 'm' " + fields).features();
  }
  // Runs a command on the rows, and reads what it wrote.
  Matrix Run(Words command, const Matrix& rows) const {
    command.insert(command.end(),
                   {WriteTable(folder.Path("in.npy"), rows), "-o", folder.Path("out.npy")});
    Rbm(command);
    return ReadNumbers(folder.Path("out.npy"));
  }

  const Model model = ModelOf(RandomRbm(9, 5, 1));
  const Joint joint{RbmOf(model)};
  const std::string row = "rows { rows: 1 columns: 9 values: [1, 0, 0, 0, 0, 0, 0, 1, 1] }";
};

TEST_F(InferenceTest, EveryInputEncodingGivesTheSameFeatures) {
  const Matrix expected = Conditional(RbmOf(model).weights, RbmOf(model).hidden,
                                      MatrixOf({{1, 0, 0, 0, 0, 0, 0, 1, 1}}).view());
  EXPECT_EQ(Features(row).values_size(), 5);
  EXPECT_LT(LargestDifference(Unpack(Features(row)).view(), expected.view()), 1e-5);
  for (const char* cells : {
           R"(encoding: ENCODING_BITS data: "\x81\x01")",
           R"(encoding: ENCODING_UINT8 data: "\1\0\0\0\0\0\0\1\1")",
           R"(encoding: ENCODING_FLOAT16 data: "\0\x3c\0\0\0\0\0\0\0\0\0\0\0\0\0\x3c\0\x3c")",
           "sparse { row_offsets: [0, 3] column_indices: [0, 7, 8] }",
           "sparse { row_offsets: [0, 4] column_indices: [0, 1, 7, 8] values: [1, 0, 1, 1] }",
       }) {
    const v1::Matrix features = Features(fmt::format("rows {{ rows: 1 columns: 9 {} }}", cells));
    EXPECT_EQ(features.encoding(), v1::ENCODING_FLOAT32);
    EXPECT_LT(LargestDifference(Unpack(features).view(), expected.view()), 1e-5) << cells;
  }
}

TEST_F(InferenceTest, TheCallerChoosesTheReplysEncoding) {
  const Matrix exact = Unpack(Features(row));
  EXPECT_LT(
      LargestDifference(Unpack(Features(row + "encoding: ENCODING_FLOAT16")).view(), exact.view()),
      5e-4);
  const Matrix bytes = Unpack(Features(row + "encoding: ENCODING_UINT8"));
  for (size_t j = 0; j < 5; ++j) EXPECT_EQ(bytes(0, j), std::round(255 * exact(0, j)));
  const std::string sampled = row + "sampled: true seed: 3 ";
  for (const char* encoding : {"encoding: ENCODING_BITS", "encoding: ENCODING_SPARSE"}) {
    EXPECT_EQ(Unpack(Features(sampled + encoding)), Unpack(Features(sampled)));
    EXPECT_REJECTED("holds states", Features(row + encoding));
  }
}

TEST_F(InferenceTest, ReconstructDecodeAndScoreMatchTheReference) {
  const Matrix rows = RandomFloats(40, 9);
  const Matrix features = Conditional(RbmOf(model).weights, RbmOf(model).hidden, rows.view());
  const Matrix decoded =
      Conditional(RbmOf(model).transposed, RbmOf(model).visible, features.view());
  EXPECT_LT(LargestDifference(Run({"features", "m"}, rows).view(), features.view()), 1e-5);
  EXPECT_LT(LargestDifference(Run({"decode", "m"}, features).view(), decoded.view()), 1e-5);
  EXPECT_LT(LargestDifference(Run({"reconstruct", "m"}, rows).view(), decoded.view()), 1e-5);

  const Matrix states = ToMatrix(AllStates(9).view());
  const Matrix energies = Run({"score", "m"}, states);
  const Matrix normalized = Run({"score", "m", "--normalized"}, states);
  for (size_t state = 0; state < states.rows(); ++state) {
    const double expected = std::log(joint.marginal(Side::kVisible)[state]);
    ASSERT_NEAR(normalized(state, 0), expected, 1e-4);
    ASSERT_NEAR(-energies(state, 0) - joint.log_partition(), expected, 1e-4);
  }
}

TEST_F(InferenceTest, AScaledModelTakesAndGivesTheDatasOwnUnits) {
  Import("scaled", ModelOf(RbmOf(model), {.scale = 16}));
  const Matrix plain = Run({"reconstruct", "m"}, MatrixOf({{1, 0, 0.5F, 0, 0, 0, 0, 0.25F, 1}}));
  const Matrix scaled = Run({"reconstruct", "scaled"}, MatrixOf({{16, 0, 8, 0, 0, 0, 0, 4, 16}}));
  for (size_t i = 0; i < 9; ++i) EXPECT_EQ(scaled(0, i), 16 * plain(0, i));
  Rbm({"sample", "scaled", "-n", "20", "-o", folder.Path("out.npy")});
  BitMatrix bits(20, 9);
  EXPECT_TRUE(PackBits(ReadNumbers(folder.Path("out.npy")).view(), 16, bits.view()));
}

TEST_F(InferenceTest, SamplesFollowTheModelAndRepeatWithTheReportedSeed) {
  Rbm({"sample", "m", "-n", "20000", "--steps", "60", "--seed", "1", "-o", folder.Path("a.npy")});
  BitMatrix bits(20'000, 9);
  ASSERT_TRUE(PackBits(ReadNumbers(folder.Path("a.npy")).view(), 1, bits.view()));
  EXPECT_LT(joint.Misfit(bits.view()), 4);

  const auto drawn = Ask(client, &Inference::Sample, "model: 'm' count: 50 temperatures: 3");
  EXPECT_EQ(drawn.swap_rates_size(), 2);
  EXPECT_NE(Ask(client, &Inference::Sample, "model: 'm' count: 1").seed(), drawn.seed());
  Rbm({"sample", "m", "-n", "50", "--temperatures", "3", "--seed", std::to_string(drawn.seed()),
       "-o", folder.Path("b.npy")});
  EXPECT_EQ(ReadNumbers(folder.Path("b.npy")), Unpack(drawn.rows()));
}

TEST_F(InferenceTest, ChainsStartAtTheGivenRows) {
  // Each unit holds its own state.
  Import("sticky", ModelOf(rbm::Rbm(MatrixOf({{80, 0}, {0, 80}}), {{-40, -40}}, {{-40, -40}})));
  const Matrix start = MatrixOf({{1, 0}, {0, 1}});
  EXPECT_EQ(Run({"sample", "sticky", "--from"}, start), start);
  EXPECT_EQ(Run({"sample", "sticky", "-n", "3", "--from"}, start),
            MatrixOf({{1, 0}, {0, 1}, {1, 0}}));
}

TEST_F(InferenceTest, AStreamKeepsItsVersionAndDrawsAsOneCallWould) {
  const Matrix rows = RandomFloats(60, 9);
  auto whole = Parse<v1::ComputeFeaturesRequest>("model: 'm' sampled: true seed: 4");
  *whole.mutable_rows() = wire::Pack(rows.view());
  const Matrix expected = Unpack(client->Call(&Inference::ComputeFeatures, whole).features());

  size_t sent = 0;
  std::atomic<size_t> done = 0;
  client->StreamFeatures(
      Parse<v1::StreamFeaturesRequest>("model: 'm' sampled: true seed: 4"),
      [&](v1::Matrix& chunk) {
        Await([&] { return done == sent; });
        if (sent == 20) Rbm({"delete", "m"});
        if (sent < 60) chunk = wire::Pack(rows.view().Slice(sent, 20));
        return (sent += 20) <= 60;
      },
      [&](const v1::StreamFeaturesResponse& reply) {
        EXPECT_EQ(reply.version(), 1);
        EXPECT_EQ(
            LargestDifference(Unpack(reply.features()).view(), expected.view().Slice(done, 20)), 0);
        done += 20;
      });
  EXPECT_EQ(done, 60U);
}

TEST_F(InferenceTest, EvaluateIsExactForASmallModelOverManyChunks) {
  const BitMatrix bits = joint.Draw(140'000, 1);
  const std::string file = WriteTable(folder.Path("rows.npy"), ToMatrix(bits.view()));
  const nlohmann::json exact = Rbm({"evaluate", "m", file});
  EXPECT_EQ(exact["method"], "exact");
  EXPECT_NEAR(exact["log_likelihood"], joint.MeanLogLikelihood(bits.view()), 1e-4);
  EXPECT_EQ(exact["low"], exact["high"]);
  EXPECT_EQ(exact["binarized"], false);

  const nlohmann::json annealed = Rbm({"evaluate", "m", file, "--method", "ais", "--seed", "1"});
  EXPECT_EQ(annealed["method"], "ais");
  EXPECT_LT(annealed["low"], exact["log_likelihood"]);
  EXPECT_GT(annealed["high"], exact["log_likelihood"]);
  EXPECT_EQ(
      Rbm({"evaluate", "m", WriteTable(folder.Path("grey.npy"), RandomFloats(5, 9))})["binarized"],
      true);
}

TEST_F(InferenceTest, AVersionKeepsItsLogPartition) {
  Import("large", ModelOf(RandomRbm(30, 30, 0.2)));
  const Matrix rows = ToMatrix(RandomBits(1, 30, 0.5).view());
  const nlohmann::json first =
      Rbm({"evaluate", "large", WriteTable(folder.Path("rows.npy"), rows)});
  Restart();
  EXPECT_EQ(Rbm({"show", "large"})["log_partition"], first["log_partition"]);
  EXPECT_EQ(Rbm({"evaluate", "large", folder.Path("rows.npy")}), first);
  EXPECT_NEAR(Run({"score", "large", "--normalized"}, rows)(0, 0), first["log_likelihood"], 1e-4);
}

TEST_F(InferenceTest, ACallPastItsDeadlineStopsWorking) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(200));
  v1::SampleResponse response;
  const auto stub = v1::InferenceService::NewStub(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
  const auto days_of_work = Parse<v1::SampleRequest>("model: 'm' count: 1000000 steps: 10000000");
  EXPECT_EQ(stub->Sample(&context, days_of_work, &response).error_code(), grpc::DEADLINE_EXCEEDED);
  // The server waits for its handlers.
  EXPECT_EQ(Stop(SIGTERM).exit_code, 0);
}

}  // namespace
}  // namespace rbm::test
