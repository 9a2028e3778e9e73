#include "server/convert/onnx.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/io/file.h"
#include "onnx/onnx.pb.h"
#include "proto/wire/columns.h"
#include "proto/wire/json.h"

namespace rbm::server {
namespace {

using onnx::TensorProto;
using Value = std::string;

class Graph {
 public:
  explicit Graph(onnx::GraphProto& graph) : graph_(graph) {}

  template <typename Element>
  Value Constant(const std::vector<Element>& elements, TensorProto::DataType type,
                 const std::vector<size_t>& shape) {
    TensorProto& tensor = *graph_.add_initializer();
    tensor.set_name(fmt::format("c{}", graph_.initializer_size()));
    tensor.set_data_type(type);
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.set_raw_data(std::string(BytesOf(elements)));
    return tensor.name();
  }
  template <typename Element>
  Value Vector(const std::vector<Element>& elements, TensorProto::DataType type) {
    return Constant(elements, type, {elements.size()});
  }
  Value Number(double value) {
    return Constant(std::vector{static_cast<float>(value)}, TensorProto::FLOAT, {});
  }

  // With at most one attribute, a whole number.
  Value Apply(const char* operation, const std::vector<Value>& inputs,
              const char* attribute = nullptr, int64_t setting = 0) {
    onnx::NodeProto& node = *graph_.add_node();
    node.set_op_type(operation);
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.add_output(fmt::format("v{}", graph_.node_size()));
    if (attribute != nullptr) {
      onnx::AttributeProto& added = *node.add_attribute();
      added.set_name(attribute);
      added.set_type(onnx::AttributeProto::INT);
      added.set_i(setting);
    }
    return node.output(0);
  }
  Value Cast(const Value& value, TensorProto::DataType type) {
    return Apply("Cast", {value}, "to", type);
  }

 private:
  onnx::GraphProto& graph_;
};

void Declare(onnx::ValueInfoProto& value, const char* name, size_t width) {
  value.set_name(name);
  onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(TensorProto::FLOAT);
  type.mutable_shape()->add_dim()->set_dim_param("rows");
  type.mutable_shape()->add_dim()->set_dim_value(width);
}

// What stands for each category in the input: its own number if all have one, or else its place.
std::vector<float> CodesOf(const Column& column) {
  std::vector<float> codes;
  for (const std::string& label : column.categories) {
    const std::optional<double> number = ParseCell(label).number;
    if (number && static_cast<float>(*number) == *number)
      codes.push_back(static_cast<float>(*number));
  }
  if (codes.size() == column.categories.size()) return codes;
  codes.resize(column.categories.size());
  std::iota(codes.begin(), codes.end(), 0.0F);
  return codes;
}

Value UnitsOf(const Model& model, const Value& cells, Graph& graph) {
  if (model.columns.binary()) return graph.Apply("Div", {cells, graph.Number(model.columns.scale)});
  std::vector<int64_t> sources;
  std::vector<double> means;
  std::vector<double> divisors;
  // NaN equals nothing, so it stands at the units that are no categories.
  std::vector<float> codes;
  std::vector<uint8_t> is_category;
  size_t categorical_columns = 0;
  for (int64_t source = 0; const Column& column : model.columns.Used(0)) {
    const bool categorical = column.type == ColumnType::kCategorical;
    for (const float code : categorical ? CodesOf(column) : std::vector{NAN}) {
      sources.push_back(source);
      means.push_back(column.mean);
      divisors.push_back(column.type == ColumnType::kGaussian ? column.deviation
                                                              : model.columns.scale);
      codes.push_back(code);
      is_category.push_back(categorical ? 1 : 0);
    }
    categorical_columns += categorical ? 1 : 0;
    ++source;
  }
  const Value spread =
      graph.Apply("Gather", {cells, graph.Vector(sources, TensorProto::INT64)}, "axis", 1);
  const Value centred = graph.Apply(
      "Sub", {graph.Cast(spread, TensorProto::DOUBLE), graph.Vector(means, TensorProto::DOUBLE)});
  Value numbers =
      graph.Cast(graph.Apply("Div", {centred, graph.Vector(divisors, TensorProto::DOUBLE)}),
                 TensorProto::FLOAT);
  if (categorical_columns == 0) return numbers;

  const Value chosen = graph.Cast(
      graph.Apply("Equal", {spread, graph.Vector(codes, TensorProto::FLOAT)}), TensorProto::FLOAT);
  const Value units =
      graph.Apply("Where", {graph.Vector(is_category, TensorProto::BOOL), chosen, numbers});
  // A row with an unknown category must not pass for a good one.
  const Value found =
      graph.Apply("ReduceSum", {chosen, graph.Vector(std::vector<int64_t>{1}, TensorProto::INT64)});
  return graph.Apply("Where", {graph.Apply("Equal", {found, graph.Number(categorical_columns)}),
                               units, graph.Number(NAN)});
}

// The mean of a unit normal at `field`, cut off below 0. Far below, the usual formula cancels, and
// Laplace's continued fraction takes over.
Value RectifiedMean(const Value& field, Graph& graph) {
  const Value density = graph.Apply(
      "Exp", {graph.Apply("Mul", {graph.Apply("Mul", {field, field}), graph.Number(-0.5)})});
  const Value mass = graph.Apply(
      "Add", {graph.Apply("Erf", {graph.Apply("Div", {field, graph.Number(std::numbers::sqrt2)})}),
              graph.Number(1)});
  const Value ratio = graph.Apply(
      "Mul", {graph.Apply("Div", {density, mass}), graph.Number(std::sqrt(2 / std::numbers::pi))});
  const Value depth = graph.Apply("Neg", {field});
  Value fraction = graph.Number(0);
  for (int term = 64; term > 0; --term)
    fraction = graph.Apply("Div", {graph.Number(term), graph.Apply("Add", {depth, fraction})});
  return graph.Apply("Where", {graph.Apply("Less", {field, graph.Number(-1)}), fraction,
                               graph.Apply("Add", {field, ratio})});
}

Value Weights(const Matrix& matrix, Graph& graph) {
  std::vector<float> weights;
  for (size_t r = 0; r < matrix.rows(); ++r)
    weights.insert(weights.end(), matrix.row(r).begin(), matrix.row(r).end());
  return graph.Constant(weights, TensorProto::FLOAT, {matrix.rows(), matrix.cols()});
}

Value FieldsOf(const Rbm& rbm, const Value& input, Graph& graph) {
  return graph.Apply("Gemm", {input, Weights(rbm.weights, graph),
                              graph.Vector(rbm.hidden.bias, TensorProto::FLOAT)});
}

Value PassUp(const Stack& stack, Value values, Graph& graph) {
  for (const Rbm* rbm : stack) {
    values = FieldsOf(*rbm, values, graph);
    const UnitType type = rbm->hidden.AllGroups()[0].type;
    if (type == UnitType::kBinary) values = graph.Apply("Sigmoid", {values});
    if (type == UnitType::kCategorical) values = graph.Apply("Softmax", {values});
    if (type == UnitType::kRectified) values = RectifiedMean(values, graph);
  }
  return values;
}

// As in SumOutHidden(), with the first label's terms taken off before the sum to keep its digits.
Value ClassificationRbm(const Rbm& to_hidden, const Rbm& to_labels, const Value& units,
                        Graph& graph) {
  const auto axis = [&](int64_t which) {
    return graph.Vector(std::vector{which}, TensorProto::INT64);
  };
  const Value fields = graph.Apply("Unsqueeze", {FieldsOf(to_hidden, units, graph), axis(1)});
  const Value terms =
      graph.Apply("Softplus", {graph.Apply("Add", {fields, Weights(to_labels.transposed, graph)})});
  const Value beyond_first =
      graph.Apply("Sub", {terms, graph.Apply("Gather", {terms, axis(0)}, "axis", 1)});
  return graph.Apply(
      "Softmax",
      {graph.Apply("Add", {graph.Apply("ReduceSum", {beyond_first, axis(2)}, "keepdims", 0),
                           graph.Vector(to_labels.hidden.bias, TensorProto::FLOAT)})});
}

}  // namespace

std::string ToOnnx(const Model& model, const std::string& name) {
  const bool has_features = model.kind != ModelKind::kDbm && model.kind != ModelKind::kBm;
  const bool has_labels = !model.labels.empty();
  if (!has_features && !has_labels) {
    Fail(ErrorKind::kFailedPrecondition,
         "the features of a {} come from iterative inference, and ONNX export is for feed-forward "
         "passes; export it as .safetensors",
         NameOf(model.kind));
  }
  onnx::ModelProto file;
  file.set_ir_version(7);
  file.add_opset_import()->set_version(13);
  file.set_producer_name("rbm");
  file.set_producer_version(RBM_VERSION);
  onnx::StringStringEntryProto& columns = *file.add_metadata_props();
  columns.set_key("columns");
  columns.set_value(wire::ToJson(wire::ToMessage(model.columns)).dump());
  onnx::GraphProto& message = *file.mutable_graph();
  message.set_name(name);
  Declare(*message.add_input(), "visible", model.columns.UsedCount(model.visible().size()));

  Graph graph(message);
  const Value units = UnitsOf(model, "visible", graph);
  // An output is the last node that has been added.
  const auto name_output = [&](const char* output, size_t width) {
    Declare(*message.add_output(), output, width);
    message.mutable_node()->rbegin()->set_output(0, output);
  };
  if (has_features) {
    PassUp(model.stack(), units, graph);
    name_output("features", model.hidden().size());
  }
  if (has_labels) {
    model.kind == ModelKind::kRbm
        ? ClassificationRbm(model.network[0], model.network[1], units, graph)
        : PassUp(StackOf(model.network), units, graph);
    name_output("probabilities", model.labels.size());
    onnx::StringStringEntryProto& labels = *file.add_metadata_props();
    labels.set_key("labels");
    labels.set_value(nlohmann::json(model.labels).dump());
  }
  return file.SerializeAsString();
}

}  // namespace rbm::server
