#include "server/oip/service.h"

#include <nlohmann/json.hpp>

#include "server/oip/tensors.h"
#include "server/rpc/gate.h"
#include "server/rpc/inference.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

using inference::ModelConfigResponse;

constexpr const char* kFeatures = "features";
constexpr const char* kReconstruction = "reconstruction";
constexpr const char* kFreeEnergy = "free_energy";
constexpr const char* kLabel = "label";
constexpr const char* kProbabilities = "probabilities";
constexpr const char* kAnomalyPercentile = "anomaly_percentile";
constexpr size_t kMostOutputs = 6;

std::shared_ptr<const Snapshot> Pin(Call& call, const std::string& name,
                                    const std::string& version) {
  return call.host().registry.cache.Pin(Reference(version.empty() ? name : name + "@" + version));
}

struct Tensor {
  const char* name;
  const char* datatype;
  // 0 if a row has one number and no dimension of its own.
  size_t width;
};

Tensor CellsOf(const Model& model, const char* name) {
  return {name, model.columns.needs_text() ? "BYTES" : "FP32",
          model.columns.UsedCount(model.visible().size())};
}

// In the order of a reply to a request that names none.
std::vector<Tensor> OutputsOf(const Model& model) {
  std::vector<Tensor> outputs;
  if (!model.machine->hidden_layers().empty())
    outputs.push_back({kFeatures, "FP32", model.hidden().size()});
  outputs.push_back(CellsOf(model, kReconstruction));
  if (model.machine->density() != nullptr) outputs.push_back({kFreeEnergy, "FP64", 0});
  if (!model.labels().empty()) {
    outputs.push_back({kLabel, "BYTES", 1});
    outputs.push_back({kProbabilities, "FP32", model.labels().size()});
  }
  if (!model.energy_quantiles.empty()) outputs.push_back({kAnomalyPercentile, "FP64", 0});
  return outputs;
}

// As JSON: the name of each column that gives units, and a datatype that holds its cells.
std::string DescribeColumns(const Columns& columns) {
  nlohmann::json list = nlohmann::json::array();
  for (const Column& column : columns.Used(0)) {
    const bool is_text =
        column.type == ColumnType::kDate || (!column.categories.empty() && column.needs_text());
    list.push_back({{"name", column.name},
                    {"datatype", is_text ? "BYTES" : "FP64"},
                    {"type", kColumnTypeNames.at(static_cast<size_t>(column.type))}});
  }
  return list.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// Labels and their probabilities come from one computation.
struct Prediction {
  bool with_probabilities;
  v1::PredictResponse reply{};
  bool made = false;
};

void AnswerOutput(Call& call, const Snapshot& snapshot, const v1::Matrix& rows,
                  const std::string& name, Prediction& prediction,
                  inference::ModelInferResponse& response) {
  if (name == kFeatures) {
    v1::Matrix features;
    ComputeFeatures(call, snapshot.model, rows, {v1::ENCODING_FLOAT32, std::nullopt, 0}, features);
    AddOutput(name, std::move(features), response);
  } else if (name == kReconstruction) {
    v1::ReconstructRequest request;
    v1::ReconstructResponse reply;
    *request.mutable_rows() = rows;
    request.set_encoding(snapshot.model.columns.needs_text() ? v1::ENCODING_TEXT
                                                             : v1::ENCODING_FLOAT32);
    Answer(call, snapshot, request, reply);
    AddOutput(name, std::move(*reply.mutable_rows()), response);
  } else if (name == kFreeEnergy || name == kAnomalyPercentile) {
    v1::ScoreRequest request;
    v1::ScoreResponse reply;
    *request.mutable_rows() = rows;
    request.set_anomalies(name == kAnomalyPercentile);
    request.set_causes(0);
    Answer(call, snapshot, request, reply);
    std::vector<double> scores(reply.free_energy().begin(), reply.free_energy().end());
    std::ranges::transform(reply.anomalies(), scores.begin(), &v1::Anomaly::percentile);
    inference::InferTensor& tensor = *response.add_outputs();
    tensor.set_name(name);
    tensor.set_datatype("FP64");
    tensor.add_shape(rows.rows());
    response.add_raw_output_contents(std::string(BytesOf(scores)));
  } else if (name == kLabel || name == kProbabilities) {
    v1::PredictResponse& reply = prediction.reply;
    if (!std::exchange(prediction.made, true)) {
      v1::PredictRequest request;
      *request.mutable_rows() = rows;
      request.set_probabilities(prediction.with_probabilities);
      request.set_encoding(v1::ENCODING_FLOAT32);
      Answer(call, snapshot, request, reply);
    }
    AddOutput(name,
              std::move(name == kLabel ? *reply.mutable_labels() : *reply.mutable_probabilities()),
              response);
  } else {
    Reject("there is no output {}; choose from {}, {}, {}, {}, {} and {}", Quote(name), kFeatures,
           kReconstruction, kFreeEnergy, kLabel, kProbabilities, kAnomalyPercentile);
  }
}

}  // namespace

void ServerMetadata(Call& /*call*/, const inference::ServerMetadataRequest& /*request*/,
                    inference::ServerMetadataResponse& response) {
  response.set_name("rbm");
  response.set_version(RBM_VERSION);
  response.add_extensions("binary_tensor_data");
  response.add_extensions("model_configuration");
}

// A model that is not there is not ready; the protocol's clients expect no error for it.
void ModelReady(Call& call, const inference::ModelReadyRequest& request,
                inference::ModelReadyResponse& response) try {
  Pin(call, request.name(), request.version());
  response.set_ready(true);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kDataLoss) throw;
}

void ModelMetadata(Call& call, const inference::ModelMetadataRequest& request,
                   inference::ModelMetadataResponse& response) {
  const auto snapshot = Pin(call, request.name(), request.version());
  const Model& model = snapshot->model;
  response.set_name(snapshot->name);
  response.set_platform("rbm");
  const auto manifest = call.host().registry.catalogue.Manifest(snapshot->name);
  for (const v1::Version& version : manifest->versions())
    response.add_versions(std::to_string(version.number()));
  const auto describe = [](const Tensor& tensor, auto& message) {
    message.set_name(tensor.name);
    message.set_datatype(tensor.datatype);
    message.add_shape(-1);
    if (tensor.width != 0) message.add_shape(tensor.width);
  };
  describe(CellsOf(model, kInput), *response.add_inputs());
  for (const Tensor& output : OutputsOf(model)) describe(output, *response.add_outputs());
  if (model.columns.named())
    (*response.mutable_properties())["columns"] = DescribeColumns(model.columns);
}

void ModelConfig(Call& call, const inference::ModelConfigRequest& request,
                 ModelConfigResponse& response) {
  inference::ModelMetadataRequest lookup;
  lookup.set_name(request.name());
  lookup.set_version(request.version());
  inference::ModelMetadataResponse metadata;
  ModelMetadata(call, lookup, metadata);
  const auto copy = [](const auto& from, auto& to) {
    to.set_name(from.name());
    to.set_data_type(from.datatype() == "BYTES"  ? ModelConfigResponse::TYPE_STRING
                     : from.datatype() == "FP64" ? ModelConfigResponse::TYPE_FP64
                                                 : ModelConfigResponse::TYPE_FP32);
    *to.mutable_dims() = from.shape();
  };
  ModelConfigResponse::Config& config = *response.mutable_config();
  config.set_name(metadata.name());
  config.set_platform(metadata.platform());
  for (const auto& input : metadata.inputs()) copy(input, *config.add_input());
  for (const auto& output : metadata.outputs()) copy(output, *config.add_output());
}

void ModelInfer(Call& call, const inference::ModelInferRequest& request,
                inference::ModelInferResponse& response) {
  call.NameModel(request.model_name());
  const auto snapshot = Pin(call, request.model_name(), request.model_version());
  std::vector<std::string> names;
  for (const auto& output : request.outputs()) {
    if (std::ranges::count(names, output.name()) != 0)
      Reject("the output {} is asked for twice", Quote(output.name()));
    if (names.emplace_back(output.name()); names.size() > kMostOutputs) break;
  }
  if (names.empty()) {
    for (const Tensor& output : OutputsOf(snapshot->model)) names.emplace_back(output.name);
  }

  const bool raw_floats = request.inputs_size() == 1 && request.inputs(0).datatype() == "FP32" &&
                          !request.raw_input_contents().empty();
  // Cells may widen, even to strings, and some outputs copy them.
  call.Reserve((raw_floats ? 4 : 40) * request.ByteSizeLong(), "the input");
  const v1::Matrix rows = RowsOf(request);
  response.set_model_name(snapshot->name);
  response.set_model_version(std::to_string(snapshot->number));
  response.set_id(request.id());
  Prediction prediction{std::ranges::count(names, kProbabilities) != 0};
  for (const std::string& name : names)
    AnswerOutput(call, *snapshot, rows, name, prediction, response);
  // Each output has counted them.
  call.set_rows(rows.rows());
}

std::vector<Method> OpenInferenceMethods(const Gate& gate) {
  const std::string service = kOpenInferenceService;
  // These two need no token, so they answer without reading anything.
  const auto server_live = [](Call& call) {
    inference::ServerLiveResponse response;
    response.set_live(true);
    call.Write(response, true);
  };
  const auto server_ready = [&gate](Call& call) {
    inference::ServerReadyResponse response;
    response.set_ready(gate.open());
    call.Write(response, true);
  };
  return {
      {service + "ServerLive", Role::kAnyone, Lane::kHealth, server_live},
      {service + "ServerReady", Role::kAnyone, Lane::kHealth, server_ready},
      {service + "ServerMetadata", Role::kRead, Lane::kManagement, Unary(ServerMetadata)},
      {service + "ModelReady", Role::kRead, Lane::kManagement, Unary(ModelReady)},
      {service + "ModelMetadata", Role::kRead, Lane::kManagement, Unary(ModelMetadata)},
      {service + "ModelConfig", Role::kRead, Lane::kManagement, Unary(ModelConfig)},
      {service + "ModelInfer", Role::kRead, Lane::kInference, Unary(ModelInfer)},
  };
}

}  // namespace rbm::server
