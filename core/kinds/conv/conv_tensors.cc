// A convolutional machine as the tensors of a file, and as ONNX operators.

#include "core/kernels/choice.h"
#include "core/kinds/conv/conv_machine.h"
#include "core/layers/stack.h"

namespace rbm {
namespace {

constexpr size_t kNumbersOfShape = 6;

std::vector<float> NumbersOf(const ConvShape& shape) {
  const ImageShape& input = shape.input;
  const std::array<size_t, kNumbersOfShape> numbers{
      input.height,      input.width,    input.channels, input.channels_first ? 1U : 0U,
      shape.filter_side, shape.pool_side};
  return {numbers.begin(), numbers.end()};
}

// `below` has the layer's visible units, with their shape if the file's columns give one.
ConvShape ReadShape(TensorReader& tensors, size_t layer, const Layer& below, size_t filters) {
  std::vector<float> numbers(kNumbersOfShape);
  tensors.Read(OfLayer(layer, "shape"), numbers);
  const auto count = [&](size_t index) {
    const float number = numbers[index];
    if (!(number >= 0 && number <= kMaxUnits && number == std::floor(number)))
      Reject("the shape of the file's layer {} must be whole numbers", layer);
    return static_cast<size_t>(number);
  };
  const ConvShape shape{{count(0), count(1), count(2), count(3) != 0}, filters, count(4), count(5)};
  if (!shape.input.Holds(below.size()) || (!below.shape.empty() && below.shape != shape.input))
    Reject("the shape of the file's layer {} does not fit its {} inputs", layer, below.size());
  shape.Check(layer);
  return shape;
}

// From rows in the order of the layer's visible units to rows in that of its pooled ones.
Graph::Value PooledIn(Graph& graph, const ConvRbm& rbm, const Graph::Value& rows) {
  using Sizes = std::vector<int64_t>;
  const auto sizes = [&](auto... values) {
    return graph.Vector(Sizes{static_cast<int64_t>(values)...}, Graph::Type::kInt64);
  };
  // ONNX has the channels first.
  const auto pictures = [&](const Graph::Value& flat, const ImageShape& shape) {
    if (shape.channels_first)
      return graph.Apply("Reshape", {flat, sizes(-1, shape.channels, shape.height, shape.width)});
    return graph.ApplyAlong(
        "Transpose",
        graph.Apply("Reshape", {flat, sizes(-1, shape.height, shape.width, shape.channels)}),
        "perm", {0, 3, 1, 2});
  };
  const ConvShape& shape = rbm.shape();
  const Graph::Value filters = graph.Apply("Transpose", {graph.Weights(rbm.filters())});
  const Graph::Value fields =
      graph.Apply("Conv", {pictures(rows, shape.input), pictures(filters, shape.filter()),
                           graph.Vector(rbm.bias(), Graph::Type::kFloat)});

  const ImageShape map = shape.map();
  const ImageShape pooled = shape.pooled();
  const size_t lines = std::min(shape.pool_side, map.height);
  const size_t columns = std::min(shape.pool_side, map.width);
  const Graph::Value padded =
      graph.Apply("Pad", {fields,
                          sizes(0, 0, 0, 0, 0, 0, pooled.height * lines - map.height,
                                pooled.width * columns - map.width),
                          graph.Number(kBarredField)});
  const Graph::Value blocks = graph.Apply(
      "Reshape", {padded, sizes(-1, shape.filters, pooled.height, lines, pooled.width, columns)});
  const Graph::Value chances =
      graph.Apply("Sigmoid", {graph.ApplyAlong("ReduceLogSumExp", blocks, "axes", {3, 5})});
  return graph.Apply("Reshape", {graph.ApplyAlong("Transpose", chances, "perm", {0, 2, 3, 4, 5, 1}),
                                 sizes(-1, pooled.size())});
}

}  // namespace

ConvMachine::ConvMachine(std::vector<ConvRbm> layers, std::vector<float> base_means)
    : Machine(std::move(base_means)),
      layers_(std::move(layers)),
      density_(layers_[0], this->base_means()) {
  for (const ConvRbm& rbm : layers_) shapes_.push_back(NumbersOf(rbm.shape()));
}

std::vector<NamedTensor> ConvMachine::Tensors() const {
  std::vector<NamedTensor> tensors = TensorsOf(visible());
  for (size_t layer = 1; const ConvRbm& rbm : layers_) {
    tensors.insert(tensors.end(), {{OfLayer(layer, "shape"), nullptr, shapes_[layer - 1]},
                                   {OfLayer(layer, "filters"), &rbm.filters()},
                                   {OfLayer(layer, "hidden_bias"), nullptr, rbm.bias()}});
    if (layer > 1) tensors.push_back({OfLayer(layer, "visible_bias"), nullptr, rbm.visible().bias});
    ++layer;
  }
  return tensors;
}

bool ConvMachine::Recognizes(const TensorReader& tensors) {
  return tensors.Has(OfLayer(1, "filters"));
}

std::shared_ptr<ConvMachine> ConvMachine::Load(TensorReader& tensors,
                                               std::vector<float> base_means) {
  std::vector<ConvRbm> layers;
  for (size_t layer = 1;
       layer == 1 || (layer <= kMaxLayers && tensors.Has(OfLayer(layer, "filters"))); ++layer) {
    Layer below = layer == 1 ? tensors.Visible()
                             : tensors.Units(OfLayer(layer, "visible_bias"), UnitType::kBinary);
    if (layer > 1) below.shape = layers.back().pooled().shape;
    std::vector<float> bias = tensors.Units(OfLayer(layer, "hidden_bias"), UnitType::kBinary).bias;
    const ConvShape shape = ReadShape(tensors, layer, below, bias.size());
    Matrix filters = tensors.Weights(OfLayer(layer, "filters"), shape.filter().size(), bias.size());
    layers.emplace_back(shape, std::move(below), std::move(filters), std::move(bias));
  }
  if (!base_means.empty()) CheckMeans(layers[0].visible(), base_means);
  return std::make_shared<ConvMachine>(std::move(layers), std::move(base_means));
}

bool ConvMachine::FeaturesIn(Graph& graph, const Graph::Value& units) const {
  Graph::Value chances = units;
  for (const ConvRbm& rbm : layers_) chances = PooledIn(graph, rbm, chances);
  return true;
}

}  // namespace rbm
