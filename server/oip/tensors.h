#pragma once

// The protocol's tensors as our matrices, and back.

#include "oip/open_inference.pb.h"
#include "rbm/v1/matrix.pb.h"

namespace rbm::server {

// The name of the input that holds all columns.
inline constexpr const char* kInput = "visible";
inline constexpr const char* kUnseenAsMissing = "unseen_as_missing";

// The request has either that one input, or one for each column under the column's name.
v1::Matrix RowsOf(const inference::ModelInferRequest& request);

// Adds an output, with raw contents. `matrix` holds float32 or text.
void AddOutput(const std::string& name, v1::Matrix matrix, inference::ModelInferResponse& response);

// Raw BYTES contents are strings with their lengths before them.
std::vector<std::string_view> SplitStrings(std::string_view raw);

}  // namespace rbm::server
