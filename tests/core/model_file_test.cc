#include "core/model/model_file.h"

#include "core/base/checksum.h"
#include "core/base/file.h"
#include "core/base/safetensors.h"
#include "tests/support/expect.h"
#include "tests/support/models.h"
#include "tests/support/reference.h"

namespace rbm::test {
namespace {

std::string Container(const std::string& header, std::string_view data) {
  return std::string(BytesOf(std::vector<uint64_t>{header.size()})) + header + std::string(data);
}

// As NumPy's defaults give it: float64, and no metadata.
std::string Foreign(const char* weights_shape = "[2,1]", double first_weight = 0.5) {
  return Container(fmt::format(R"({{"weights":{{"dtype":"F64","shape":{},"data_offsets":[0,16]}},
      "visible_bias":{{"dtype":"F64","shape":[2],"data_offsets":[16,32]}},
      "hidden_bias":{{"dtype":"F64","shape":[1],"data_offsets":[32,40]}}}})",
                               weights_shape),
                   BytesOf(std::vector<double>{first_weight, -1, 2, 3, 4}));
}

TEST(ModelFile, KeepsEverything) {
  const Columns mixed{{{"id", ColumnType::kId},
                       {"größe", ColumnType::kGaussian, {}, 1e9 + 0.1, 0.3},
                       {"\"", ColumnType::kCategorical, {"=1", "b"}},
                       {"on"}},
                      0.1F,
                      {1, 3},
                      true,
                      true};
  Model models[] = {ModelOf(RandomRbm(LayerOf(mixed, 0), UniformLayer(UnitType::kBinary, 131), 1),
                            mixed, {-3, 1e-6F, 0.5F, 0.999999F}),
                    ModelOf(RandomRbm(UniformLayer(UnitType::kBinary, 3),
                                      UniformLayer(UnitType::kRectified, 2), 1))};
  models[0].energy_quantiles = {-2, 5};
  for (const Model& model : models) {
    const ModelFile read = ParseModel(SerializeModel(model, R"({"updates":3})"));
    EXPECT_TRUE(RbmOf(read.model) == RbmOf(model));
    EXPECT_TRUE(read.model.columns == model.columns);
    EXPECT_EQ(read.model.machine->base_means(), model.machine->base_means());
    EXPECT_EQ(read.model.energy_quantiles, model.energy_quantiles);
    EXPECT_EQ(read.training, R"({"updates":3})");
  }
}

TEST(ModelFile, TakesJustTheThreeTensors) {
  EXPECT_TRUE(ParseModel(Foreign()).model ==
              ModelOf(Rbm(MatrixOf({{0.5F}, {-1}}), {{2, 3}}, {{4}})));
}

TEST(ModelFile, SaysWhatIsWrongWithAFile) {
  EXPECT_REJECTED("not a safetensors file", ParseModel("0,1,0,1\n1,0,1,0\n"));
  EXPECT_REJECTED("visible, then hidden", ParseModel(Foreign("[1,2]")));
  EXPECT_REJECTED("disagrees with its 16 bytes", ParseModel(Foreign("[9223372036854775809,2]")));
  EXPECT_REJECTED("not all finite", ParseModel(Foreign("[2,1]", NAN)));
  EXPECT_REJECTED("no tensor weights", ParseModel(Container("{}", "")));
  EXPECT_REJECTED("newer release",
                  ParseModel(Container(R"({"__metadata__":{"rbm_format":"99"}})", "")));
}

TEST(ModelFile, TakesOnlyWholeNumbersAsSizes) {
  for (const char* shape : {"[2.5,1]", "[-1.5,1]", "[-2,1]", "[1e30,1]"})
    EXPECT_REJECTED("shape must hold whole numbers", ParseModel(Foreign(shape)));
  EXPECT_REJECTED(
      "data_offsets must hold whole numbers",
      ParseModel(Container(R"({"w":{"dtype":"F32","shape":[],"data_offsets":[-0.5,4]}})", "1234")));

  const std::string columns = R"({"image":[-1.5,2]})";
  const uint64_t sum = Checksum("", Checksum("", Checksum(columns)));
  const std::string file = SerializeSafetensors({{},
                                                 {{"rbm_format", "1"},
                                                  {"columns", columns},
                                                  {"checksum", fmt::format("xxh3:{:016x}", sum)}}});
  EXPECT_REJECTED("image must hold whole numbers", ParseModel(file));
}

TEST(ModelFile, ADamagedFileIsRefusedOrStillTheSameModel) {
  const Model model = ModelOf(RandomRbm(3, 2, 1), {.scale = 2}, {0.1F, 0.2F, 0.3F});
  const std::string file = SerializeModel(model, "{}");
  for (size_t at = 0; at < file.size(); ++at) {
    EXPECT_REJECTED("", ParseModel(std::string_view(file).substr(0, at)));
    std::string damaged = file;
    damaged[at] ^= 1;
    try {
      EXPECT_TRUE(ParseModel(damaged).model == model) << at;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInvalidArgument);
    }
  }
}

}  // namespace
}  // namespace rbm::test
