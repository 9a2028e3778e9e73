#pragma once

// The protocol's tensors as our matrices, and back.

#include "oip/open_inference.pb.h"
#include "rbm/v1/matrix.pb.h"

namespace rbm::server {

// The first dimension counts the rows, unless it is the only one. `raw` is null if the tensor holds
// its own contents.
v1::Matrix FromTensor(const inference::InferTensor& tensor, const std::string* raw);

// Adds an output, with raw contents. `matrix` holds float32 or text.
void AddOutput(const std::string& name, v1::Matrix matrix, inference::ModelInferResponse& response);

// Raw BYTES contents are strings with their lengths before them.
std::vector<std::string_view> SplitStrings(std::string_view raw);

}  // namespace rbm::server
