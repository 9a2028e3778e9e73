#include "core/model/model_graph.h"

#include <numeric>

#include "core/kinds/kind.h"

namespace rbm {
namespace {

using Type = Graph::Type;
using Value = Graph::Value;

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
      graph.Apply("Gather", {cells, graph.Vector(sources, Type::kInt64)}, "axis", 1);
  const Value centred =
      graph.Apply("Sub", {graph.Cast(spread, Type::kDouble), graph.Vector(means, Type::kDouble)});
  Value numbers = graph.Cast(graph.Apply("Div", {centred, graph.Vector(divisors, Type::kDouble)}),
                             Type::kFloat);
  if (categorical_columns == 0) return numbers;

  const Value chosen =
      graph.Cast(graph.Apply("Equal", {spread, graph.Vector(codes, Type::kFloat)}), Type::kFloat);
  const Value units =
      graph.Apply("Where", {graph.Vector(is_category, Type::kBool), chosen, numbers});
  // A row with an unknown category must not pass for a good one.
  const Value found =
      graph.Apply("ReduceSum", {chosen, graph.Vector(std::vector<int64_t>{1}, Type::kInt64)});
  return graph.Apply("Where", {graph.Apply("Equal", {found, graph.Number(categorical_columns)}),
                               units, graph.Number(NAN)});
}

// As in SumOutHidden(), with the first label's terms taken off before the sum to keep its digits.
Value ClassificationRbm(const Dense& to_hidden, const Dense& to_labels, const Value& units,
                        Graph& graph) {
  const auto axis = [&](int64_t which) { return graph.Vector(std::vector{which}, Type::kInt64); };
  const Value fields = graph.Apply(
      "Unsqueeze", {FieldsIn(graph, to_hidden.weights, to_hidden.output, units), axis(1)});
  const Value terms =
      graph.Apply("Softplus", {graph.Apply("Add", {fields, graph.Weights(to_labels.transposed)})});
  const Value beyond_first =
      graph.Apply("Sub", {terms, graph.Apply("Gather", {terms, axis(0)}, "axis", 1)});
  return graph.Apply(
      "Softmax",
      {graph.Apply("Add", {graph.Apply("ReduceSum", {beyond_first, axis(2)}, "keepdims", 0),
                           graph.Vector(to_labels.output.bias, Type::kFloat)})});
}

}  // namespace

void WriteGraph(const Model& model, Graph& graph) {
  const Value units = UnitsOf(
      model, graph.Input("visible", model.columns.UsedCount(model.visible().size())), graph);
  const bool has_features = model.machine->FeaturesIn(graph, units);
  if (has_features) graph.Output("features", model.hidden().size());
  if (const Network network = model.classifier.network; !network.empty()) {
    IsClassificationRbm(network) ? ClassificationRbm(network[0], network[1], units, graph)
                                 : ForwardIn(graph, network, units);
    graph.Output("probabilities", model.labels().size());
  } else if (!has_features) {
    Fail(ErrorKind::kFailedPrecondition,
         "the features of a {} come from iterative inference, and ONNX export is for feed-forward "
         "passes; export it as .safetensors",
         model.machine->kind().name);
  }
}

}  // namespace rbm
