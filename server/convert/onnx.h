#pragma once

#include "core/model/model.h"

namespace rbm::server {

// An ONNX file that turns `visible`, float32 [rows, columns that give units], into `features`.
// docs/integrations.md says how categories are given.
std::string ToOnnx(const Model& model, const std::string& name);

}  // namespace rbm::server
