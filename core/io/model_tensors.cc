#include "core/io/model_tensors.h"

#include <fmt/ranges.h>

#include <set>

#include "core/io/file.h"

namespace rbm {
namespace {

constexpr const char* kWeights = "weights";
constexpr const char* kVisibleBias = "visible_bias";
constexpr const char* kHiddenBias = "hidden_bias";
constexpr const char* kPrecision = "visible_precision";

// Both count from 1.
std::string OfLayer(size_t layer, const char* name) {
  return fmt::format("layer{}.{}", layer, name);
}
std::string OfNetwork(size_t layer, const char* name) {
  return fmt::format("network{}.{}", layer, name);
}

class Reader {
 public:
  Reader(const Safetensors& contents, Model& model) : tensors_(contents.tensors), model_(model) {}

  void Read(UnitType hidden_type) {
    const ModelKind kind = model_.kind;
    if (((kind != ModelKind::kRbm || !model_.labels.empty()) && hidden_type != UnitType::kBinary) ||
        (!model_.labels.empty() && (kind == ModelKind::kAutoencoder || kind == ModelKind::kBm)))
      Reject("the file's hidden type or labels do not fit a {}", NameOf(kind));
    if (kind == ModelKind::kBm) {
      ReadBm();
    } else {
      Require(kWeights, 2);
      Layer visible = ReadVisibleLayer();
      model_.rbm = ReadRbm(kWeights, std::move(visible), ReadLayer(kHiddenBias, hidden_type));
    }
    if (kind == ModelKind::kDbn || kind == ModelKind::kDbm) ReadUpper();
    if (kind == ModelKind::kAutoencoder || !model_.labels.empty()) ReadNetwork();
    for (const auto& [name, tensor] : tensors_) {
      if (!used_.contains(name))
        Reject("the file has the tensor {}, which this kind of model has no use for", Quote(name));
    }
  }

 private:
  const Tensor& Require(const std::string& name, size_t dimensions) {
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
    used_.insert(name);
    return found->second;
  }

  void ReadVector(const std::string& name, std::vector<float>& values) {
    const Tensor& tensor = Require(name, 1);
    if (tensor.shape[0] != values.size())
      Reject("the file's tensors do not fit its {} units", values.size());
    ToFloats(tensor.type, tensor.bytes.data(), values);
  }

  Matrix ReadMatrix(const std::string& name, size_t rows, size_t cols) {
    const Tensor& stored = Require(name, 2);
    if (stored.shape != std::vector{rows, cols}) {
      Reject("the {} have the shape [{}], but the biases need [{}, {}]: visible, then hidden", name,
             fmt::join(stored.shape, ", "), rows, cols);
    }
    CheckShape(rows, cols);
    Matrix matrix(rows, cols);
    for (size_t r = 0; r < rows; ++r)
      ToFloats(stored.type, &stored.bytes[r * cols * stored.type.bytes], matrix.row(r));
    return matrix;
  }

  Layer ReadLayer(const std::string& bias, UnitType type) {
    Layer layer = UniformLayer(type, Require(bias, 1).shape[0]);
    ReadVector(bias, layer.bias);
    return layer;
  }

  Layer ReadVisibleLayer() {
    Layer layer = LayerOf(model_.columns, Require(kVisibleBias, 1).shape[0]);
    ReadVector(kVisibleBias, layer.bias);
    if (layer.discrete()) return layer;
    const std::vector<float> kinds = layer.precision;
    ReadVector(kPrecision, layer.precision);
    for (size_t u = 0; u < layer.size(); ++u) {
      if (kinds[u] == 0 ? layer.precision[u] != 0 : !(layer.precision[u] >= 1e-6F)) {
        Reject("the file's precisions must be positive for Gaussian units, and 0 for the others");
      }
    }
    return layer;
  }

  Rbm ReadRbm(const std::string& weights, Layer visible, Layer hidden) {
    Matrix matrix = ReadMatrix(weights, visible.size(), hidden.size());
    Rbm rbm(std::move(matrix), std::move(visible), std::move(hidden));
    if (!IsBounded(rbm)) Reject("the file's parameters are not all finite numbers below 1e15");
    return rbm;
  }

  void ReadBm() {
    Bm& bm = model_.bm;
    bm.visible = ReadVisibleLayer();
    if (tensors_.contains(kHiddenBias)) bm.hidden = ReadLayer(kHiddenBias, UnitType::kBinary);
    const size_t units = bm.visible.size() + bm.hidden.size();
    bm.couplings = ReadMatrix(kCouplingsTensor, units, units);
    CheckBm(bm);
  }

  void ReadUpper() {
    const bool undirected = model_.kind == ModelKind::kDbm;
    for (size_t layer = 2;
         layer <= kMaxLayers && (layer == 2 || tensors_.contains(OfLayer(layer, kWeights)));
         ++layer) {
      Layer visible = model_.stack().back()->hidden;
      if (!undirected) ReadVector(OfLayer(layer, kVisibleBias), visible.bias);
      model_.upper.push_back(ReadRbm(OfLayer(layer, kWeights), std::move(visible),
                                     ReadLayer(OfLayer(layer, kHiddenBias), UnitType::kBinary)));
    }
    for (size_t layer = 1; layer <= model_.depth(); ++layer) {
      ReadVector(OfLayer(layer, "means"),
                 model_.hidden_means.emplace_back(model_.hidden(layer).size()));
    }
    if (undirected) {
      CheckShape(JoinedLayer(model_.stack(), Side::kVisible).size(),
                 JoinedLayer(model_.stack(), Side::kHidden).size());
    }
  }

  void ReadNetwork() {
    const bool autoencoder = model_.kind == ModelKind::kAutoencoder;
    size_t layers = autoencoder ? 4 : model_.depth() + 1;
    while (autoencoder && layers < 2 * kMaxLayers &&
           tensors_.contains(OfNetwork(layers + 1, kWeights)))
      layers += 2;
    size_t inputs = model_.visible().size();
    for (size_t layer = 1; layer <= layers; ++layer) {
      const std::string bias = OfNetwork(layer, "bias");
      Layer output;
      if (layer == layers) {
        output = autoencoder ? LayerOf(model_.columns, model_.visible().size())
                             : UniformLayer(UnitType::kCategorical, model_.labels.size());
      } else if (autoencoder) {
        output = ReadLayer(bias, layer == layers / 2 ? UnitType::kGaussian : UnitType::kBinary);
      } else {
        output = model_.hidden(layer);
      }
      ReadVector(bias, output.bias);
      model_.network.push_back(ReadRbm(OfNetwork(layer, kWeights),
                                       UniformLayer(UnitType::kBinary, inputs), std::move(output)));
      inputs = model_.network.back().hidden.size();
    }
  }

  const std::map<std::string, Tensor>& tensors_;
  Model& model_;
  std::set<std::string> used_;
};

}  // namespace

ModelTensors::ModelTensors(const Model& model) {
  Add(kVisibleBias, model.visible().bias);
  Add(kPrecision, model.visible().precision);
  const bool bm = model.kind == ModelKind::kBm;
  Add(bm ? kCouplingsTensor : kWeights, bm ? model.bm.couplings : model.rbm.weights);
  Add(kHiddenBias, bm ? model.bm.hidden.bias : model.rbm.hidden.bias);
  for (size_t layer = 2; const Rbm& rbm : model.upper) {
    Add(OfLayer(layer, kWeights), rbm.weights);
    if (model.kind == ModelKind::kDbn) Add(OfLayer(layer, kVisibleBias), rbm.visible.bias);
    Add(OfLayer(layer++, kHiddenBias), rbm.hidden.bias);
  }
  for (size_t layer = 1; const std::vector<float>& means : model.hidden_means)
    Add(OfLayer(layer++, "means"), means);
  for (size_t layer = 1; const Rbm& rbm : model.network) {
    Add(OfNetwork(layer, kWeights), rbm.weights);
    Add(OfNetwork(layer++, "bias"), rbm.hidden.bias);
  }
}

void ModelTensors::Add(const std::string& name, const Matrix& matrix) {
  std::string& bytes = unpadded_.emplace_back();
  bytes.reserve(matrix.rows() * matrix.cols() * sizeof(float));
  for (size_t r = 0; r < matrix.rows(); ++r) bytes += BytesOf(matrix.row(r));
  tensors_[name] = {{}, {matrix.rows(), matrix.cols()}, bytes};
}

void ModelTensors::Add(const std::string& name, const std::vector<float>& values) {
  if (!values.empty()) tensors_[name] = {{}, {values.size()}, BytesOf(values)};
}

void ReadTensors(const Safetensors& contents, UnitType hidden_type, Model& model) {
  Reader(contents, model).Read(hidden_type);
}

}  // namespace rbm
