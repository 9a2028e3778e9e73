#pragma once

// The safetensors container: a JSON header, then the tensors' bytes.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/element_type.h"

namespace rbm {

struct Tensor {
  ElementType type;
  std::vector<size_t> shape;
  // Borrowed.
  std::string_view bytes;
};

struct Safetensors {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

// Takes tensors of floats only. They borrow from `file`, and their bytes agree with their shapes.
Safetensors ParseSafetensors(std::string_view file);

// As the file claims.
size_t SafetensorsHeaderBytes(std::string_view file);

// All tensors are float32.
std::string SerializeSafetensors(const Safetensors& contents);

}  // namespace rbm
