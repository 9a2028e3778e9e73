#include "core/io/model_file.h"

#include <nlohmann/json.hpp>

#include "core/io/checksum.h"
#include "core/io/json_counts.h"
#include "core/io/model_tensors.h"
#include "core/kernels/packing.h"
#include "core/model/labels.h"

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
  for (const char* key : {"kind", "labels"}) {
    if (contents.metadata.contains(key)) sum = Checksum(contents.metadata.at(key), sum);
  }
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
  return json{{"list", std::move(list)},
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
  const auto [height, width] = TwoCountsAt(described, "image");
  Model model{{},
              {{},
               described.at("scale"),
               {height, width},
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
  const Levels levels = model.TypicalMeans();
  bool usable = std::ranges::is_sorted(model.energy_quantiles);
  for (size_t level = 0; level < levels.size(); ++level) {
    if (levels[level].empty() && model.hidden_means.empty()) continue;
    const Layer& layer = level == 0 ? model.visible() : model.hidden(level);
    usable &= levels[level].size() == layer.size() &&
              !FindOutside(LayerWithMeans(layer, levels[level]).bias, -1e9F, 1e9F);
  }
  if (!usable) Reject("the file's statistics of its training rows are malformed");
}

std::vector<std::string> ReadStrings(const Safetensors& contents, const char* key) try {
  const std::string text = MetadataOr(contents, key);
  return json::parse(text.empty() ? "[]" : text).get<std::vector<std::string>>();
} catch (const json::exception&) {
  Reject("the file's {} must be a JSON list of strings", key);
}

ModelFile ReadBareFile(const Safetensors& contents) {
  ModelFile parsed;
  for (std::string& name : ReadStrings(contents, "column_names"))
    parsed.model.columns.list.push_back({std::move(name)});
  if (contents.tensors.contains(kCouplingsTensor)) parsed.model.kind = ModelKind::kBm;
  ReadTensors(contents, UnitType::kBinary, parsed.model);
  return parsed;
}

// Parsed JSON costs by its values, each of which has its punctuation, and text is copied a few
// times. The marks within strings count too, since the metadata's strings hold JSON in turn.
size_t MemoryToParseJson(std::string_view text) {
  constexpr size_t kContainer = 128;
  size_t bytes = 8 * text.size();
  char before = 0;
  for (const char mark : text) {
    // An escape by number may stand for any mark.
    if (mark == '{' || mark == '[' || (mark == 'u' && before == '\\')) bytes += kContainer;
    if (mark == ':') bytes += 96;
    if (mark == ',') bytes += 64;
    if (mark == '"') bytes += 24;
    before = mark;
  }
  return bytes;
}

}  // namespace

std::string SerializeModel(const Model& model, const std::string& training) {
  const ModelTensors tensors(model);
  Safetensors contents{
      tensors.all(),
      {{kFormatKey, kFormat}, {"columns", DescribeColumns(model)}, {"training", training}}};
  contents.metadata["hidden_type"] =
      kHiddenTypes.at(static_cast<size_t>(model.rbm.hidden.AllGroups()[0].type));
  if (model.kind != ModelKind::kRbm) contents.metadata["kind"] = NameOf(model.kind);
  if (!model.labels.empty()) contents.metadata["labels"] = json(model.labels).dump();
  contents.metadata["checksum"] = ChecksumOf(contents);
  return SerializeSafetensors(contents);
}

// Weights are kept both ways, and may widen from 16 bits; the rows of a narrow layer are padded.
size_t MemoryToParseModel(std::string_view file) {
  const size_t header = std::min(file.size(), SafetensorsHeaderBytes(file));
  const size_t weights =
      (file.size() - header) / (file.substr(0, header).find("F16") == file.npos ? 4 : 2);
  return MemoryToParseJson(file.substr(0, header)) + 9 * weights +
         160 * std::min(weights / 2, kMaxUnits / 16);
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
  if (contents.metadata.contains("kind"))
    parsed.model.kind = TypeNamed<ModelKind>(kKindNames, contents.metadata.at("kind"));
  parsed.model.labels = ReadStrings(contents, "labels");
  if (parsed.model.labels.size() > kMaxLabels) Reject("the file has over {} labels", kMaxLabels);
  ReadTensors(contents, TypeNamed<UnitType>(kHiddenTypes, MetadataOr(contents, "hidden_type")),
              parsed.model);
  CheckStatistics(parsed.model);
  return parsed;
}

}  // namespace rbm
