#include "core/io/model_file.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "core/io/checksum.h"
#include "core/io/file.h"
#include "core/io/safetensors.h"
#include "core/kernels/packing.h"

namespace rbm {
namespace {

using nlohmann::json;

// A fuzzer cannot forge a checksum, but the author of a file can.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kChecksSums = false;
#else
constexpr bool kChecksSums = true;
#endif

constexpr const char* kFormat = "1";
constexpr const char* kFormatKey = "rbm_format";
constexpr const char* kWeights = "weights";
constexpr const char* kVisibleBias = "visible_bias";
constexpr const char* kHiddenBias = "hidden_bias";
constexpr const char* kPrecision = "visible_precision";

// At the numbers of the enums.
constexpr std::array<std::string_view, 6> kColumnTypes{"",   "binary", "gaussian", "categorical",
                                                       "id", "ignored"};
constexpr std::array<std::string_view, 5> kHiddenTypes{"", "binary", "gaussian", "", "rectified"};

std::string MetadataOr(const Safetensors& contents, const std::string& key) {
  const auto found = contents.metadata.find(key);
  return found == contents.metadata.end() ? "" : found->second;
}

// Leaves the layout out, so that a file survives being read and written by other libraries.
std::string ChecksumOf(const Safetensors& contents) {
  uint64_t sum = 0;
  for (const auto& [name, tensor] : contents.tensors) sum = Checksum(tensor.bytes, sum);
  for (const char* key : {"columns", "hidden_type", "training"})
    sum = Checksum(MetadataOr(contents, key), sum);
  return fmt::format("xxh3:{:016x}", sum);
}

std::string DescribeColumns(const Model& model) {
  const Columns& columns = model.columns;
  json list = json::array();
  for (const Column& column : columns.list) {
    json& entry = list.emplace_back(
        json{{"name", column.name}, {"type", kColumnTypes.at(static_cast<size_t>(column.type))}});
    if (column.type == ColumnType::kCategorical) entry["categories"] = column.categories;
    if (column.type == ColumnType::kGaussian)
      entry.update({{"mean", column.mean}, {"deviation", column.deviation}});
  }
  return json{{"list", list},
              {"scale", columns.scale},
              {"image", {columns.image.height, columns.image.width}},
              {"absent_is_missing", columns.absent_is_missing},
              {"zero_based", columns.zero_based},
              {"missing_markers", columns.missing_markers},
              {"base_means", model.base_means},
              {"energy_quantiles", model.energy_quantiles}}
      .dump();
}

template <typename Type, typename Names>
Type TypeNamed(const Names& names, const std::string& name) {
  const auto found = std::ranges::find(names, name);
  if (name.empty() || found == names.end()) Reject("the file has the unknown type {}", Quote(name));
  return static_cast<Type>(found - names.begin());
}

// All but the RBM.
Model ReadColumns(const std::string& text) try {
  const json described = json::parse(text);
  Model model{{},
              {{},
               described.at("scale"),
               {described.at("image").at(0), described.at("image").at(1)},
               described.at("absent_is_missing"),
               described.at("zero_based"),
               described.at("missing_markers")},
              described.at("base_means"),
              described.at("energy_quantiles")};
  for (const json& entry : described.at("list")) {
    Column& column = model.columns.list.emplace_back(
        Column{entry.at("name"), TypeNamed<ColumnType>(kColumnTypes, entry.at("type"))});
    if (column.type == ColumnType::kCategorical) entry.at("categories").get_to(column.categories);
    if (column.type == ColumnType::kGaussian) {
      column.mean = entry.at("mean");
      column.deviation = entry.at("deviation");
    }
  }
  return model;
} catch (const json::exception& error) {
  Reject("the file's columns are malformed: {}", Quote(error.what()));
}

void CheckStatistics(const Model& model) {
  const Layer& visible = model.rbm.visible;
  const bool usable = model.base_means.empty() ||
                      (model.base_means.size() == visible.size() &&
                       !FindOutside(LayerWithMeans(visible, model.base_means).bias, -1e9F, 1e9F));
  if (!usable || !std::ranges::is_sorted(model.energy_quantiles))
    Reject("the file's statistics of its training rows are malformed");
}

const Tensor& Require(const Safetensors& contents, const char* name, size_t dimensions) {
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

void ReadVector(const Tensor& tensor, std::vector<float>& values) {
  if (tensor.shape[0] != values.size())
    Reject("the file's tensors do not fit its {} units", values.size());
  ToFloats(tensor.type, tensor.bytes.data(), values);
}

Layer ReadVisibleLayer(const Safetensors& contents, const Columns& columns, const Tensor& bias) {
  Layer layer = LayerOf(columns, bias.shape[0]);
  ReadVector(bias, layer.bias);
  for (const auto& [name, tensor] : contents.tensors) {
    if (name != kWeights && name != kVisibleBias && name != kHiddenBias &&
        (name != kPrecision || layer.discrete())) {
      Reject("the file has the tensor {}, which this kind of RBM has no use for", Quote(name));
    }
  }
  if (layer.discrete()) return layer;
  const std::vector<float> kinds = layer.precision;
  ReadVector(Require(contents, kPrecision, 1), layer.precision);
  for (size_t u = 0; u < layer.size(); ++u) {
    if (kinds[u] == 0 ? layer.precision[u] != 0 : !(layer.precision[u] >= 1e-6F)) {
      Reject("the file's precisions must be positive for Gaussian units, and 0 for the others");
    }
  }
  return layer;
}

Rbm ReadRbm(const Safetensors& contents, const Columns& columns, UnitType hidden_type) {
  const Tensor& stored = Require(contents, kWeights, 2);
  const Tensor& visible = Require(contents, kVisibleBias, 1);
  const Tensor& hidden = Require(contents, kHiddenBias, 1);
  if (stored.shape[0] != visible.shape[0] || stored.shape[1] != hidden.shape[0]) {
    Reject("the weights have the shape [{}], but the biases need [{}, {}]: visible, then hidden",
           fmt::join(stored.shape, ", "), visible.shape[0], hidden.shape[0]);
  }
  CheckShape(stored.shape[0], stored.shape[1]);
  Matrix weights(stored.shape[0], stored.shape[1]);
  for (size_t r = 0; r < weights.rows(); ++r) {
    ToFloats(stored.type, &stored.bytes[r * weights.cols() * stored.type.bytes], weights.row(r));
  }
  Layer hidden_layer = UniformLayer(hidden_type, weights.cols());
  ReadVector(hidden, hidden_layer.bias);
  Rbm rbm(std::move(weights), ReadVisibleLayer(contents, columns, visible),
          std::move(hidden_layer));
  if (!IsBounded(rbm)) Reject("the file's parameters are not all finite numbers below 1e15");
  return rbm;
}

ModelFile ReadBareFile(const Safetensors& contents) {
  Columns columns;
  try {
    const std::string names = MetadataOr(contents, "column_names");
    for (std::string& name :
         json::parse(names.empty() ? "[]" : names).get<std::vector<std::string>>())
      columns.list.push_back({std::move(name)});
  } catch (const json::exception&) {
    Reject("the file's column_names must be a JSON list of strings");
  }
  return {{ReadRbm(contents, columns, UnitType::kBinary), columns}};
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
  if (!rbm.visible.discrete())
    contents.tensors[kPrecision] = {{}, {rbm.visible.size()}, BytesOf(rbm.visible.precision)};
  contents.metadata["hidden_type"] =
      kHiddenTypes.at(static_cast<size_t>(rbm.hidden.AllGroups()[0].type));
  contents.metadata["checksum"] = ChecksumOf(contents);
  return SerializeSafetensors(contents);
}

// JSON takes some 40 times its size. Weights are kept both ways, and may widen from 16 bits; the
// rows of a narrow layer are padded.
size_t MemoryToParseModel(std::string_view file) {
  const size_t header = std::min(file.size(), SafetensorsHeaderBytes(file));
  const size_t weights =
      (file.size() - header) / (file.substr(0, header).find("F16") == file.npos ? 4 : 2);
  return 40 * header + 9 * weights + 160 * std::min(weights / 2, kMaxUnits / 16);
}

ModelFile ParseModel(std::string_view file) {
  const Safetensors contents = ParseSafetensors(file);
  const std::string format = MetadataOr(contents, kFormatKey);
  if (format.empty() && !MetadataOr(contents, "checksum").starts_with("xxh3:"))
    return ReadBareFile(contents);
  if (format != kFormat) {
    Reject("the file has the format {}, which needs a newer release of rbm", Quote(format));
  }
  if (kChecksSums && MetadataOr(contents, "checksum") != ChecksumOf(contents)) {
    Reject(
        "the file's checksum does not match: it is damaged, or was edited and must be saved "
        "without its metadata");
  }
  ModelFile parsed{ReadColumns(MetadataOr(contents, "columns")), MetadataOr(contents, "training")};
  parsed.model.rbm =
      ReadRbm(contents, parsed.model.columns,
              TypeNamed<UnitType>(kHiddenTypes, MetadataOr(contents, "hidden_type")));
  CheckStatistics(parsed.model);
  return parsed;
}

}  // namespace rbm
