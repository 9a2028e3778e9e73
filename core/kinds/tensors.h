#pragma once

// A model's parameters as named tensors. docs/files.md lists them.

#include <functional>
#include <set>

#include "core/base/safetensors.h"
#include "core/layers/dense.h"
#include "core/layers/rbm.h"
#include "core/sample/mixture.h"

namespace rbm {

// A borrowed matrix, or else a borrowed vector. An empty vector is left out of a file.
struct NamedTensor {
  std::string name;
  const Matrix* matrix = nullptr;
  std::span<const float> vector{};
};

// Such as "layer2.weights" and "network1.bias".
inline std::string OfLayer(size_t layer, const char* name) {
  return fmt::format("layer{}.{}", layer, name);
}

inline std::string OfNetwork(size_t layer, const char* name) {
  return fmt::format("network{}.{}", layer, name);
}

// These are the counterparts of the reader's Visible(), LowestRbm(), NetworkLayer() and Clusters().
std::vector<NamedTensor> TensorsOf(const Layer& visible);
std::vector<NamedTensor> TensorsOf(const Rbm& lowest);
void AddNetwork(Network network, std::vector<NamedTensor>& tensors);
void AddClusters(const Mixture& clusters, std::vector<NamedTensor>& tensors);

inline constexpr std::string_view kClusterTensors = "clusters.";

// Hands a file's tensors to the kind of model that is being loaded. Every method throws if a tensor
// is absent, of another shape, or holds values that could not be computed with. Borrows the
// tensors.
class TensorReader {
 public:
  // `visible_types` gives the units of the file's columns, from the size of its visible bias.
  TensorReader(const std::map<std::string, Tensor>& tensors,
               std::function<Layer(size_t)> visible_types, UnitType hidden_type)
      : tensors_(tensors), visible_types_(std::move(visible_types)), hidden_type_(hidden_type) {}

  bool Has(const std::string& name) const { return tensors_.contains(name); }
  // Into a vector of the right size.
  void Read(const std::string& name, std::vector<float>& values);
  Matrix Weights(const std::string& name, size_t rows, size_t cols);
  // Of the size of its bias.
  Layer Units(const std::string& bias, UnitType type);
  std::vector<float> Means(const std::string& name, const Layer& layer);

  // Without parameters, and with them.
  Layer VisibleTypes();
  Layer VisibleTypes(size_t units) const { return visible_types_(units); }
  Layer Visible();
  Rbm ReadRbm(const std::string& weights, Layer visible, Layer hidden);
  Rbm LowestRbm();
  // A feed-forward layer, counted from 1. `output` gives the types of its units.
  Dense NetworkLayer(size_t number, size_t inputs, Layer output);
  // Empty if the file has none.
  Mixture Clusters(const Layer& visible);

  void RequireAllRead() const;

 private:
  const Tensor& Require(const std::string& name, size_t dimensions);

  const std::map<std::string, Tensor>& tensors_;
  std::function<Layer(size_t)> visible_types_;
  UnitType hidden_type_;
  std::set<std::string> read_;
};

// Throws unless independent units like those of `layer` can have these means.
void CheckMeans(const Layer& layer, std::span<const float> means);

}  // namespace rbm
