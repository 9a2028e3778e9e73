#include "core/io/model_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/io/checksum.h"
#include "core/io/file.h"
#include "core/io/safetensors.h"
#include "core/kernels/packing.h"

namespace rbm {
namespace {

using nlohmann::json;

constexpr const char* kFormat = "1";
constexpr const char* kFormatKey = "rbm_format";
constexpr const char* kWeights = "weights";
constexpr const char* kVisibleBias = "visible_bias";
constexpr const char* kHiddenBias = "hidden_bias";

std::string MetadataOr(const Safetensors& contents, const std::string& key) {
  const auto found = contents.metadata.find(key);
  return found == contents.metadata.end() ? "" : found->second;
}

// Leaves the layout out, so that a file survives being read and written by other libraries.
std::string ChecksumOf(const Safetensors& contents) {
  uint64_t sum = 0;
  for (const auto& [name, tensor] : contents.tensors) sum = Checksum(tensor.bytes, sum);
  for (const char* key : {"columns", "training"}) sum = Checksum(MetadataOr(contents, key), sum);
  return fmt::format("xxh3:{:016x}", sum);
}

std::string DescribeColumns(const Model& model) {
  const Columns& columns = model.columns;
  return json{{"names", columns.names},
              {"scale", columns.scale},
              {"image", {columns.image.height, columns.image.width}},
              {"base_rates", model.base_rates}}
      .dump();
}

void ReadColumns(const std::string& text, Model& model) {
  try {
    const json columns = json::parse(text);
    model.columns = {columns.at("names"),
                     columns.at("scale"),
                     {columns.at("image").at(0), columns.at("image").at(1)}};
    columns.at("base_rates").get_to(model.base_rates);
  } catch (const json::exception& error) {
    Reject("the file's columns are malformed: {}", Quote(error.what()));
  }
  CheckColumns(model.columns, model.rbm.visible.size());
  const bool usable = model.base_rates.size() == model.rbm.visible.size() &&
                      !FindOutside(model.base_rates, 1e-30F, 1 - 0x1p-24F);
  if (!model.base_rates.empty() && !usable) Reject("the file's base rates are malformed");
}

const Tensor& Require(const Safetensors& contents, const std::string& name, size_t dimensions) {
  const auto found = contents.tensors.find(name);
  if (found == contents.tensors.end()) {
    Reject("the file has no tensor {}; an RBM has {}, {} and {}", name, kWeights, kVisibleBias,
           kHiddenBias);
  }
  if (found->second.shape.size() != dimensions) {
    Reject("the tensor {} has {} dimensions, not {}", name, found->second.shape.size(), dimensions);
  }
  return found->second;
}

Layer ReadLayer(const Tensor& bias) {
  Layer layer{std::vector<float>(bias.shape[0])};
  ToFloats(bias.type, bias.bytes.data(), layer.bias);
  return layer;
}

Rbm ReadRbm(const Safetensors& contents) {
  const Tensor& stored = Require(contents, kWeights, 2);
  const Tensor& visible = Require(contents, kVisibleBias, 1);
  const Tensor& hidden = Require(contents, kHiddenBias, 1);
  for (const auto& [name, tensor] : contents.tensors) {
    if (&tensor != &stored && &tensor != &visible && &tensor != &hidden) {
      Reject("the file has the tensor {}, which a binary RBM has no use for", Quote(name));
    }
  }
  if (stored.shape[0] != visible.shape[0] || stored.shape[1] != hidden.shape[0]) {
    Reject("the weights have the shape [{}], but the biases need [{}, {}]: visible, then hidden",
           fmt::join(stored.shape, ", "), visible.shape[0], hidden.shape[0]);
  }
  CheckShape(stored.shape[0], stored.shape[1]);
  Matrix weights(stored.shape[0], stored.shape[1]);
  for (size_t r = 0; r < weights.rows(); ++r) {
    ToFloats(stored.type, &stored.bytes[r * weights.cols() * stored.type.bytes], weights.row(r));
  }
  Rbm rbm(std::move(weights), ReadLayer(visible), ReadLayer(hidden));
  if (!IsBounded(rbm)) Reject("the file's parameters are not all finite numbers below 1e15");
  return rbm;
}

}  // namespace

std::string SerializeModel(const Model& model, const std::string& training) {
  const Rbm& rbm = model.rbm;
  std::string weights;
  weights.reserve(rbm.visible.size() * rbm.hidden.size() * sizeof(float));
  for (size_t r = 0; r < rbm.visible.size(); ++r) weights += BytesOf(rbm.weights.row(r));
  Safetensors contents{
      {{kWeights, {{}, {rbm.visible.size(), rbm.hidden.size()}, weights}},
       {kVisibleBias, {{}, {rbm.visible.size()}, BytesOf(rbm.visible.bias)}},
       {kHiddenBias, {{}, {rbm.hidden.size()}, BytesOf(rbm.hidden.bias)}}},
      {{kFormatKey, kFormat}, {"columns", DescribeColumns(model)}, {"training", training}}};
  contents.metadata["checksum"] = ChecksumOf(contents);
  return SerializeSafetensors(contents);
}

ModelFile ParseModel(std::string_view file) {
  const Safetensors contents = ParseSafetensors(file);
  const std::string format = MetadataOr(contents, kFormatKey);
  if (format.empty() && !MetadataOr(contents, "checksum").starts_with("xxh3:"))
    return {{ReadRbm(contents)}};
  if (format != kFormat) {
    Reject("the file has the format {}, which needs a newer release of rbm", Quote(format));
  }
  if (MetadataOr(contents, "checksum") != ChecksumOf(contents)) {
    Reject(
        "the file's checksum does not match: it is damaged, or was edited and must be saved "
        "without its metadata");
  }
  ModelFile parsed{{ReadRbm(contents)}, MetadataOr(contents, "training")};
  ReadColumns(MetadataOr(contents, "columns"), parsed.model);
  return parsed;
}

}  // namespace rbm
