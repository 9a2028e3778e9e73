#pragma once

#include <string>
#include <string_view>

#include "core/model/model.h"

namespace rbm {

// The largest model in float64, and the largest header.
inline constexpr size_t kMaxModelFileBytes = kMaxWeights * sizeof(double) + (size_t{128} << 20);

struct ModelFile {
  Model model;
  // How it was trained: JSON that the core does not read. May be empty.
  std::string training{};
};

std::string SerializeModel(const Model& model, const std::string& training);

// Takes our own files, and any safetensors file with just the tensors of a binary RBM or of a bm.
ModelFile ParseModel(std::string_view file);

// The most memory that ParseModel() takes for a file, its result included.
size_t MemoryToParseModel(std::string_view file);

}  // namespace rbm
