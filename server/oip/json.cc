#include "server/oip/json.h"

#include <fmt/ranges.h>

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "proto/wire/json.h"
#include "server/oip/tensors.h"

namespace rbm::server {
namespace {

using nlohmann::json;

// The parser itself keeps no stack, but copying and flattening do.
void CheckDepth(const json& value, int levels_left) {
  if (!value.is_structured()) return;
  if (levels_left == 0) Reject("the JSON is nested too deeply");
  for (const json& inner : value) CheckDepth(inner, levels_left - 1);
}

// JSON has no NaN, but Python's libraries write it, and so tritonclient does for a missing cell.
std::string WithNullForNan(std::string_view text) {
  std::string strict;
  size_t copied = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (text[i] == '\\') ++i;
    } else if (text[i] == 'N' && text.substr(i).starts_with("NaN")) {
      strict.append(text.substr(copied, i - copied)).append("null");
      copied = i + std::strlen("NaN");
    } else if (text[i] == 'I' && text.substr(i).starts_with("Infinity")) {
      Reject("the body has Infinity, which is not a finite number");
    }
  }
  strict.append(text.substr(copied));
  return strict;
}

// Null if it is absent.
const json* Find(const json& object, const char* key, json::value_t type, const char* kind) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return nullptr;
  if (found->type() != type) Reject("{} must be {}", key, kind);
  return &*found;
}

const json& Require(const json& object, const char* key, json::value_t type, const char* kind) {
  const json* found = Find(object, key, type, kind);
  if (found == nullptr) Reject("{} is missing; it must be {}", key, kind);
  return *found;
}

const json* Parameter(const json& object, const char* key, json::value_t type, const char* kind) {
  const json* parameters = Find(object, "parameters", json::value_t::object, "an object");
  return parameters != nullptr ? Find(*parameters, key, type, kind) : nullptr;
}

bool Flag(const json& object, const char* key, bool otherwise) {
  const json* flag = Parameter(object, key, json::value_t::boolean, "true or false");
  return flag != nullptr ? flag->get<bool>() : otherwise;
}

// Data is flat, or nested as its shape is. Null is a missing cell.
void AddData(const json& data, size_t dimension, inference::InferTensor& tensor) {
  const bool nested = !data.empty() && data[0].is_array();
  if ((nested || dimension > 0) &&
      (dimension + (nested ? 2 : 1) > static_cast<size_t>(tensor.shape_size()) ||
       static_cast<int64_t>(data.size()) != tensor.shape(dimension)))
    Reject("the data is not nested as its shape [{}] says", fmt::join(tensor.shape(), ", "));
  inference::InferTensorContents& contents = *tensor.mutable_contents();
  const bool text = tensor.datatype() == "BYTES";
  for (const json& cell : data) {
    if (nested && cell.is_array()) {
      AddData(cell, dimension + 1, tensor);
    } else if (nested || cell.is_structured() || (cell.is_string() && !text)) {
      Reject("the data has a JSON {} among its {}", cell.type_name(),
             nested ? "rows"
             : text ? "cells"
                    : "numbers; text needs the datatype BYTES");
    } else if (text) {
      contents.add_bytes_contents(cell.is_string() ? cell.get<std::string>()
                                  : cell.is_null() ? ""
                                                   : cell.dump());
    } else {
      contents.add_fp64_contents(cell.is_null()      ? NAN
                                 : cell.is_boolean() ? cell.get<float>()
                                                     : cell.get<double>());
    }
  }
}

// A double would round it.
bool HasLongInteger(const json& data) {
  if (data.is_array()) return std::any_of(data.begin(), data.end(), HasLongInteger);
  return data.is_number_integer() && std::abs(data.get<double>()) >= 0x1p53;
}

void AddInput(const json& input, std::string_view& raw, inference::ModelInferRequest& request) {
  inference::InferTensor& tensor = *request.add_inputs();
  tensor.set_name(Require(input, "name", json::value_t::string, "a string").get<std::string>());
  tensor.set_datatype(Require(input, "datatype", json::value_t::string, "a string such as FP32")
                          .get<std::string>());
  const json& shape = Require(input, "shape", json::value_t::array, "a list");
  for (const json& extent : shape) {
    if (!extent.is_number_integer() || shape.size() > 8)
      Reject("shape must be [rows, columns], in whole numbers");
    tensor.add_shape(extent.get<int64_t>());
  }
  const json* size =
      Parameter(input, "binary_data_size", json::value_t::number_unsigned, "a number of bytes");
  // Other inputs may be raw, and their contents must keep their places.
  std::string& own_raw = *request.add_raw_input_contents();
  if (size == nullptr) {
    const json& data = Require(input, "data", json::value_t::array, "a list");
    if (tensor.datatype().ends_with("INT64") && HasLongInteger(data)) tensor.set_datatype("BYTES");
    return AddData(data, 0, tensor);
  }
  if (size->get<size_t>() > raw.size()) Reject("the body is shorter than binary_data_size says");
  own_raw = raw.substr(0, size->get<size_t>());
  raw.remove_prefix(size->get<size_t>());
}

template <typename Number>
std::string NumbersIn(const std::string& raw) {
  std::vector<Number> numbers(raw.size() / sizeof(Number));
  std::memcpy(numbers.data(), raw.data(), raw.size());
  return fmt::format("[{}]", fmt::join(numbers, ","));
}

template <typename Json>
std::string Dump(const Json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

// By hand, since the JSON library would widen each float and print 17 digits of it.
std::string DataOf(const std::string& datatype, const std::string& raw) {
  if (datatype == "BYTES") return Dump(json(SplitStrings(raw)));
  return datatype == "FP64" ? NumbersIn<double>(raw) : NumbersIn<float>(raw);
}

}  // namespace

RestRequest ParseInferRequest(const RestBody& body) {
  const size_t json_bytes = body.json_bytes.value_or(body.bytes.size());
  if (json_bytes > body.bytes.size())
    Reject("the body is shorter than Inference-Header-Content-Length says");
  json parsed;
  try {
    parsed = json::parse(WithNullForNan(std::string_view(body.bytes).substr(0, json_bytes)));
  } catch (const json::exception& error) {
    const std::string_view reason = error.what();
    Reject("the body is not JSON: {}", Quote(reason.substr(reason.find(' ') + 1)));
  }
  CheckDepth(parsed, 16);

  RestRequest request;
  if (const json* id = Find(parsed, "id", json::value_t::string, "a string"))
    request.message.set_id(id->get<std::string>());
  std::string_view raw = std::string_view(body.bytes).substr(json_bytes);
  for (const json& input : Require(parsed, "inputs", json::value_t::array, "a list"))
    AddInput(input, raw, request.message);
  if (!raw.empty()) Reject("the body has {} bytes that belong to no input", raw.size());
  if (Flag(parsed, kUnseenAsMissing, false))
    (*request.message.mutable_parameters())[kUnseenAsMissing].set_bool_param(true);
  const bool all_binary = Flag(parsed, "binary_data_output", false);
  const json* outputs = Find(parsed, "outputs", json::value_t::array, "a list");
  if (outputs == nullptr || outputs->empty()) {
    request.all_binary = all_binary;
    return request;
  }
  for (const json& output : *outputs) {
    const std::string name = Require(output, "name", json::value_t::string, "a string");
    request.message.add_outputs()->set_name(name);
    if (Flag(output, "binary_data", all_binary)) request.binary.insert(name);
  }
  return request;
}

RestBody ToRest(const inference::ModelInferResponse& response, const RestRequest& request) {
  std::string text =
      fmt::format(R"({{"model_name":"{}","model_version":"{}","id":{},"outputs":[)",
                  response.model_name(), response.model_version(), Dump(json(response.id())));
  std::string raw;
  for (int i = 0; i < response.outputs_size(); ++i) {
    const inference::InferTensor& tensor = response.outputs(i);
    const std::string& contents = response.raw_output_contents(i);
    text += fmt::format(R"({}{{"name":"{}","datatype":"{}","shape":[{}],)", i == 0 ? "" : ",",
                        tensor.name(), tensor.datatype(), fmt::join(tensor.shape(), ","));
    if (request.all_binary || request.binary.contains(tensor.name())) {
      text += fmt::format(R"("parameters":{{"binary_data_size":{}}}}})", contents.size());
      raw += contents;
    } else {
      text.append(R"("data":)").append(DataOf(tensor.datatype(), contents)).append("}");
    }
  }
  text += "]}";
  const size_t json_bytes = text.size();
  return {std::move(text) + raw, raw.empty() ? std::nullopt : std::optional(json_bytes)};
}

std::string ToRestJson(const google::protobuf::Message& message) {
  return Dump(wire::ToJson(message, wire::EnumStyle::kFull));
}

std::string ErrorJson(std::string_view message) { return Dump(json{{"error", message}}); }

}  // namespace rbm::server
