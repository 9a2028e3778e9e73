#include "core/layers/dense.h"

#include "core/base/eigen.h"
#include "core/kernels/weight_update.h"

namespace rbm {

Dense::Dense(Matrix matrix, Layer output_layer)
    : output(std::move(output_layer)),
      weights(std::move(matrix)),
      transposed(Transposed(weights)) {}

void Forward(Network network, RowsView inputs, const Outputs& outputs, const Execution& execution) {
  const Dense& first = network.front();
  if (network.size() == 1) return Project(inputs, first.weights, first.output, outputs, execution);
  execution.ThrowIfCancelled();
  Matrix means(inputs.rows(), first.output.size());
  Project(inputs, first.weights, first.output, {.means = means.view()}, execution);
  Forward(network.subspan(1), means.view(), outputs, execution);
}

Graph::Value FieldsIn(Graph& graph, const Matrix& weights, const Layer& output,
                      const Graph::Value& inputs) {
  return graph.Apply(
      "Gemm", {inputs, graph.Weights(weights), graph.Vector(output.bias, Graph::Type::kFloat)});
}

Graph::Value MeansIn(Graph& graph, const Matrix& weights, const Layer& output,
                     const Graph::Value& inputs) {
  return MathOf(output.type()).MeanIn(graph, FieldsIn(graph, weights, output, inputs));
}

Graph::Value ForwardIn(Graph& graph, Network network, Graph::Value inputs) {
  for (const Dense& layer : network) inputs = MeansIn(graph, layer.weights, layer.output, inputs);
  return inputs;
}

Matrix FieldsForEachLabel(const Dense& to_labels, std::span<const float> hidden_fields) {
  Matrix fields = to_labels.transposed;
  for (size_t label = 0; label < fields.rows(); ++label)
    AsArray(fields.row(label)) += AsArray(hidden_fields);
  return fields;
}

void SumOutHidden(const Layer& hidden, const Dense& to_labels, ConstMatrixView hidden_fields,
                  MatrixView label_fields, const Execution& execution) {
  const size_t rows = hidden_fields.rows;
  execution.ParallelFor(rows, 16 * rows * label_fields.cols * hidden.size(), [&](size_t r) {
    execution.ThrowIfCancelled();
    const Matrix fields = FieldsForEachLabel(to_labels, hidden_fields.row(r));
    // Floats could not hold the differences beside a large shared part.
    const double shared = hidden.LogNormalizer(fields.row(0));
    for (size_t label = 0; label < label_fields.cols; ++label) {
      label_fields.row(r)[label] =
          to_labels.output.bias[label] +
          static_cast<float>(hidden.LogNormalizer(fields.row(label)) - shared);
    }
  });
}

}  // namespace rbm
