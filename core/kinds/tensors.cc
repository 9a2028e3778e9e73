#include "core/kinds/tensors.h"

#include <fmt/ranges.h>

#include <numeric>

#include "core/kernels/packing.h"

namespace rbm {
namespace {

constexpr const char* kWeights = "weights";
constexpr const char* kVisibleBias = "visible_bias";
constexpr const char* kHiddenBias = "hidden_bias";
constexpr const char* kPrecision = "visible_precision";
constexpr const char* kClusterMeans = "clusters.means";
constexpr const char* kClusterShares = "clusters.shares";
constexpr const char* kClusterVariances = "clusters.variances";

[[noreturn]] void RejectStatistics() {
  Reject("the file's statistics of its training rows are malformed");
}

void RequireBounded(bool bounded) {
  if (!bounded) Reject("the file's parameters are not all finite numbers below 1e15");
}

}  // namespace

std::vector<NamedTensor> TensorsOf(const Layer& visible) {
  return {{kVisibleBias, nullptr, visible.bias}, {kPrecision, nullptr, visible.precision}};
}

std::vector<NamedTensor> TensorsOf(const Rbm& lowest) {
  std::vector<NamedTensor> tensors = TensorsOf(lowest.visible);
  tensors.insert(tensors.end(),
                 {{kWeights, &lowest.weights}, {kHiddenBias, nullptr, lowest.hidden.bias}});
  return tensors;
}

void AddNetwork(Network network, std::vector<NamedTensor>& tensors) {
  for (size_t number = 1; const Dense& layer : network) {
    tensors.push_back({OfNetwork(number, kWeights), &layer.weights});
    tensors.push_back({OfNetwork(number++, "bias"), nullptr, layer.output.bias});
  }
}

void AddClusters(const Mixture& clusters, std::vector<NamedTensor>& tensors) {
  if (clusters.empty()) return;
  tensors.insert(tensors.end(), {{kClusterMeans, &clusters.means},
                                 {kClusterShares, nullptr, clusters.shares},
                                 {kClusterVariances, nullptr, clusters.variances}});
}

const Tensor& TensorReader::Require(const std::string& name, size_t dimensions) {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    Reject("the file has no tensor {}; an RBM has {}, {} and {}", name, kWeights, kVisibleBias,
           kHiddenBias);
  }
  const std::vector<size_t>& shape = found->second.shape;
  if (shape.size() != dimensions)
    Reject("the tensor {} has {} dimensions, not {}", name, shape.size(), dimensions);
  if (std::ranges::min(shape) == 0 || std::ranges::max(shape) > kMaxUnits)
    Reject("a layer has 1 to {} units, and the tensor {} has the shape [{}]", kMaxUnits, name,
           fmt::join(shape, ", "));
  read_.insert(name);
  return found->second;
}

void TensorReader::Read(const std::string& name, std::vector<float>& values) {
  const Tensor& tensor = Require(name, 1);
  if (tensor.shape[0] != values.size())
    Reject("the file's tensors do not fit its {} units", values.size());
  ToFloats(tensor.type, tensor.bytes.data(), values);
}

Matrix TensorReader::Weights(const std::string& name, size_t rows, size_t cols) {
  const Tensor& stored = Require(name, 2);
  if (stored.shape != std::vector{rows, cols}) {
    Reject("the {} have the shape [{}], but the biases need [{}, {}]: visible, then hidden", name,
           fmt::join(stored.shape, ", "), rows, cols);
  }
  CheckShape(rows, cols);
  Matrix matrix(rows, cols);
  for (size_t r = 0; r < rows; ++r)
    ToFloats(stored.type, &stored.bytes[r * cols * stored.type.bytes], matrix.row(r));
  RequireBounded(IsBounded(matrix));
  return matrix;
}

Layer TensorReader::Units(const std::string& bias, UnitType type) {
  Layer layer = UniformLayer(type, Require(bias, 1).shape[0]);
  Read(bias, layer.bias);
  RequireBounded(IsBounded(layer));
  return layer;
}

std::vector<float> TensorReader::Means(const std::string& name, const Layer& layer) {
  std::vector<float> means(layer.size());
  Read(name, means);
  CheckMeans(layer, means);
  return means;
}

Layer TensorReader::VisibleTypes() { return visible_types_(Require(kVisibleBias, 1).shape[0]); }

Layer TensorReader::Visible() {
  Layer layer = VisibleTypes();
  Read(kVisibleBias, layer.bias);
  const std::vector<float> expected = layer.precision;
  if (!layer.discrete()) Read(kPrecision, layer.precision);
  for (size_t u = 0; u < expected.size(); ++u) {
    if (expected[u] == 0 ? layer.precision[u] != 0 : !(layer.precision[u] >= 1e-6F))
      Reject("the file's precisions must be positive for Gaussian units, and 0 for the others");
  }
  RequireBounded(IsBounded(layer));
  return layer;
}

Rbm TensorReader::ReadRbm(const std::string& weights, Layer visible, Layer hidden) {
  RequireBounded(IsBounded(visible));
  Matrix matrix = Weights(weights, visible.size(), hidden.size());
  return {std::move(matrix), std::move(visible), std::move(hidden)};
}

Rbm TensorReader::LowestRbm() {
  Require(kWeights, 2);
  Layer visible = Visible();
  return ReadRbm(kWeights, std::move(visible), Units(kHiddenBias, hidden_type_));
}

Dense TensorReader::NetworkLayer(size_t number, size_t inputs, Layer output) {
  Read(OfNetwork(number, "bias"), output.bias);
  RequireBounded(IsBounded(output));
  Matrix weights = Weights(OfNetwork(number, kWeights), inputs, output.size());
  return {std::move(weights), std::move(output)};
}

Mixture TensorReader::Clusters(const Layer& visible) {
  if (!Has(kClusterShares)) return {};
  Mixture clusters{.shares = std::vector<float>(Require(kClusterShares, 1).shape[0]),
                   .variances = visible.precision};
  if (clusters.size() > kMostClusters) RejectStatistics();
  Read(kClusterShares, clusters.shares);
  if (!visible.discrete()) Read(kClusterVariances, clusters.variances);
  clusters.means = Weights(kClusterMeans, clusters.size(), visible.size());
  for (size_t k = 0; k < clusters.size(); ++k) CheckMeans(visible, clusters.means.row(k));
  if (FindOutside(clusters.shares, 1e-9F, 1) || FindOutside(clusters.variances, 1e-6F, 1e15F) ||
      std::abs(std::accumulate(clusters.shares.begin(), clusters.shares.end(), -1.0)) > 1e-3)
    RejectStatistics();
  return clusters;
}

void TensorReader::RequireAllRead() const {
  for (const auto& [name, tensor] : tensors_) {
    if (!read_.contains(name))
      Reject("the file has the tensor {}, which this kind of model has no use for", Quote(name));
  }
}

void CheckMeans(const Layer& layer, std::span<const float> means) {
  if (means.size() != layer.size() || FindOutside(LayerWithMeans(layer, means).bias, -1e9F, 1e9F))
    RejectStatistics();
}

}  // namespace rbm
