#include "core/model/model_file.h"

#include <deque>
#include <nlohmann/json.hpp>

#include "core/base/checksum.h"
#include "core/kinds/ratings/ratings_machine.h"
#include "core/model/columns_json.h"
#include "core/table/labels.h"

namespace rbm {
namespace {

using nlohmann::json;

// A fuzzer cannot forge a checksum, but the author of a file can.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr bool kChecksSums = false;
#else
constexpr bool kChecksSums = true;
#endif

// Format 1 is the same without clusters, levels, words, pools and blocks.
constexpr const char* kFormat = "2";
constexpr const char* kFormatKey = "rbm_format";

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
  json described = ToJson(model.columns);
  described.update(
      {{"base_means", model.machine->base_means()}, {"energy_quantiles", model.energy_quantiles}});
  if (model.usual_misfit) described["usual_misfit"] = *model.usual_misfit;
  return described.dump();
}

UnitType HiddenTypeNamed(const std::string& name) {
  for (const UnitMath* math : AllUnitTypes()) {
    if (math->may_be_hidden && math->name == name) return math->type;
  }
  Reject("the file has the unknown type {}", Quote(name));
}

// The model has no machine yet, which takes the means.
Model ReadColumns(const std::string& text, std::vector<float>& base_means) try {
  const json described = json::parse(text);
  Model model{{}, ColumnsFromJson(described), described.at("energy_quantiles")};
  described.at("base_means").get_to(base_means);
  if (described.contains("usual_misfit"))
    model.usual_misfit = described.at("usual_misfit").get<float>();
  return model;
} catch (const json::exception& error) {
  Reject("the file's columns are malformed: {}", Quote(error.what()));
}

std::vector<std::string> ReadStrings(const Safetensors& contents, const char* key) try {
  const std::string text = MetadataOr(contents, key);
  return json::parse(text.empty() ? "[]" : text).get<std::vector<std::string>>();
} catch (const json::exception&) {
  Reject("the file's {} must be a JSON list of strings", key);
}

// Gives a model that has its columns and labels the rest. Throws unless the tensors are exactly
// those of such a model. Without a kind, the tensors show it.
void ReadTensors(const Safetensors& contents, const Kind* kind, UnitType hidden_type,
                 const std::vector<float>& base_means, Model& model) {
  TensorReader tensors(
      contents.tensors, [&](size_t units) { return LayerOf(model.columns, units); }, hidden_type);
  if (kind == nullptr) {
    kind = AllKinds()[0];
    for (const Kind* other : AllKinds()) kind = other->Recognizes(tensors) ? other : kind;
  }
  const size_t labels = model.labels().size();
  if ((hidden_type != UnitType::kBinary && (!kind->chooses_hidden || labels != 0)) ||
      (labels != 0 && !kind->takes_labels))
    Reject("the file's hidden type or labels do not fit a {}", kind->name);
  const std::shared_ptr<Machine> machine = kind->Load(tensors, base_means);
  machine->set_clusters(tensors.Clusters(machine->visible()));
  model.machine = machine;
  if (!base_means.empty()) CheckMeans(model.visible(), base_means);
  if (labels != 0) {
    const Layer last = UniformLayer(UnitType::kCategorical, labels);
    std::vector<const Layer*> outputs;
    if (!kind->shares_filters) outputs = model.machine->hidden_layers();
    outputs.push_back(&last);
    std::vector<Dense>& network = model.classifier.network;
    size_t inputs = (kind->shares_filters ? model.hidden() : model.visible()).size();
    for (const Layer* output : outputs)
      network.push_back(
          tensors.NetworkLayer(network.size() + 1, std::exchange(inputs, output->size()), *output));
  }
  tensors.RequireAllRead();
}

// One of our files loses its metadata when it is edited, and its clusters may then fit it no more.
ModelFile ReadBareFile(Safetensors contents) {
  std::erase_if(contents.tensors,
                [](const auto& tensor) { return tensor.first.starts_with(kClusterTensors); });
  ModelFile parsed;
  for (std::string& name : ReadStrings(contents, "column_names"))
    parsed.model.columns.list.push_back({std::move(name)});
  ReadTensors(contents, nullptr, UnitType::kBinary, {}, parsed.model);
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
  Safetensors contents{
      {}, {{kFormatKey, kFormat}, {"columns", DescribeColumns(model)}, {"training", training}}};
  std::deque<std::string> unpadded;
  for (const auto& [name, matrix, vector] : model.Tensors()) {
    if (matrix != nullptr) {
      contents.tensors[name] = {
          {}, {matrix->rows(), matrix->cols()}, unpadded.emplace_back(UnpaddedBytes(*matrix))};
    } else if (!vector.empty()) {
      contents.tensors[name] = {{}, {vector.size()}, BytesOf(vector)};
    }
  }
  contents.metadata["hidden_type"] = MathOf(model.machine->hidden_type()).name;
  if (const Kind& kind = model.machine->kind(); &kind != AllKinds()[0])
    contents.metadata["kind"] = kind.name;
  if (!model.labels().empty()) contents.metadata["labels"] = json(model.labels()).dump();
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
  if (format != kFormat && format != "1") {
    Reject("the file has the format {}, which needs a newer release of rbm", Quote(format));
  }
  if (kChecksSums && MetadataOr(contents, "checksum") != ChecksumOf(contents)) {
    Reject(
        "the file's checksum does not match: it is damaged, or was edited and must be saved "
        "without its metadata");
  }
  std::vector<float> base_means;
  ModelFile parsed{ReadColumns(MetadataOr(contents, "columns"), base_means),
                   MetadataOr(contents, "training")};
  Model& model = parsed.model;
  if (!std::ranges::is_sorted(model.energy_quantiles))
    Reject("the file's statistics of its training rows are malformed");
  model.classifier.labels = ReadStrings(contents, "labels");
  if (model.labels().size() > kMaxLabels) Reject("the file has over {} labels", kMaxLabels);
  ReadTensors(contents, &KindNamed(MetadataOr(contents, "kind")),
              HiddenTypeNamed(MetadataOr(contents, "hidden_type")), base_means, model);
  if (AsRatings(*model.machine) != nullptr) {
    model.items = std::make_shared<const Ids>(ItemsOf(model.columns));
    if (model.items->size() != model.visible().size() || !model.columns.named())
      Reject("the file's items must each have a name of their own");
  }
  return parsed;
}

}  // namespace rbm
