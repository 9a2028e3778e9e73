#include "core/model/model_graph.h"

#include "core/kinds/kind.h"
#include "core/table/encoding_graph.h"

namespace rbm {
namespace {

using Type = Graph::Type;
using Value = Graph::Value;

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
  const Value units =
      UnitsIn(graph, model.columns,
              graph.Input("visible", model.columns.UsedCount(model.visible().size())));
  const bool has_features = model.machine->FeaturesIn(graph, units);
  if (has_features) graph.Output("features", model.hidden().size());
  const Value inputs = model.machine->kind().shares_filters ? "features" : units;
  if (const Network network = model.classifier.network; !network.empty()) {
    IsClassificationRbm(network) ? ClassificationRbm(network[0], network[1], units, graph)
                                 : ForwardIn(graph, network, inputs);
    graph.Output("probabilities", model.labels().size());
  } else if (!has_features) {
    Fail(ErrorKind::kFailedPrecondition,
         "the features of the kind {} come from iterative inference, and ONNX export is for "
         "feed-forward passes; export it as .safetensors",
         model.machine->kind().name);
  }
}

}  // namespace rbm
