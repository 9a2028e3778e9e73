#pragma once

#include "core/layers/layer.h"

namespace rbm {

// One layer of a feed-forward network: it gives the means of `output` from its inputs, and unlike
// an RBM says nothing about those. A plain value.
struct Dense {
  // `matrix` is [input, output].
  Dense(Matrix matrix, Layer output_layer);

  size_t inputs() const { return weights.rows(); }

  Layer output;
  Matrix weights;
  // For backpropagation. Whoever changes `weights` keeps this its transpose.
  Matrix transposed;
};

// Borrowed layers, from the inputs on.
using Network = std::span<const Dense>;

// Hands the means from layer to layer. The last one fills `outputs`.
void Forward(Network network, RowsView inputs, const Outputs& outputs,
             const Execution& execution = {});

// These three write a layer's fields, its means and a whole pass as ONNX operators.
Graph::Value FieldsIn(Graph& graph, const Matrix& weights, const Layer& output,
                      const Graph::Value& inputs);
Graph::Value MeansIn(Graph& graph, const Matrix& weights, const Layer& output,
                     const Graph::Value& inputs);
Graph::Value ForwardIn(Graph& graph, Network network, Graph::Value inputs);

// A classifier with one hidden layer is a classification RBM (Larochelle and Bengio 2008): it sums
// its hidden units out exactly, where a deeper one passes their means on. Its first layer leads
// from the rows to the hidden units, and the second has their weights to the labels.
inline bool IsClassificationRbm(Network classifier) { return classifier.size() == 2; }

// Given the hidden fields of one row, those with each label on in turn.
Matrix FieldsForEachLabel(const Dense& to_labels, std::span<const float> hidden_fields);

// For each row and label, minus their free energy together, apart from what all labels share.
void SumOutHidden(const Layer& hidden, const Dense& to_labels, ConstMatrixView hidden_fields,
                  MatrixView label_fields, const Execution& execution);

}  // namespace rbm
