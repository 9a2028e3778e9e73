#pragma once

// A model's parameters as named tensors. docs/files.md lists them.

#include <deque>

#include "core/io/safetensors.h"
#include "core/model/model.h"

namespace rbm {

inline constexpr const char* kCouplingsTensor = "couplings";

// Borrows the model.
class ModelTensors {
 public:
  explicit ModelTensors(const Model& model);
  ModelTensors(const ModelTensors&) = delete;
  ModelTensors& operator=(const ModelTensors&) = delete;

  const std::map<std::string, Tensor>& all() const { return tensors_; }

 private:
  void Add(const std::string& name, const Matrix& matrix);
  void Add(const std::string& name, const std::vector<float>& values);

  std::deque<std::string> unpadded_;
  std::map<std::string, Tensor> tensors_;
};

// Fills in the parameters of a model whose kind, columns and labels are set. Throws unless the
// tensors are exactly those of such a model. `hidden_type` is that of the lowest RBM.
void ReadTensors(const Safetensors& contents, UnitType hidden_type, Model& model);

}  // namespace rbm
