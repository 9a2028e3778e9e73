#pragma once

// The protocol's messages as its REST form has them.

#include <optional>
#include <set>

#include "oip/open_inference.pb.h"

namespace rbm::server {

// With the binary extension, a body is JSON followed by tensors' raw bytes.
struct RestBody {
  std::string bytes;
  // Of the JSON, if something follows it.
  std::optional<size_t> json_bytes{};
};

struct RestRequest {
  // Without the model's name and version.
  inference::ModelInferRequest message;
  // The outputs to answer in raw bytes.
  std::set<std::string> binary;
  // For a request that names none.
  bool all_binary = false;
};

RestRequest ParseInferRequest(const RestBody& body);
RestBody ToRest(const inference::ModelInferResponse& response, const RestRequest& request);

// For the other replies. Unlike protobuf's own JSON, it keeps 64-bit numbers as numbers.
std::string ToRestJson(const google::protobuf::Message& message);

// The protocol's error form.
std::string ErrorJson(std::string_view message);

}  // namespace rbm::server
