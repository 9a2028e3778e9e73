#include "core/model/stack.h"

#include "core/base/eigen.h"

namespace rbm {

Stack StackOf(std::span<const Rbm> rbms) {
  Stack stack;
  for (const Rbm& rbm : rbms) stack.push_back(&rbm);
  return stack;
}

void Pass(const Stack& stack, Side towards, RowsView given, const Outputs& outputs,
          const Execution& execution) {
  Matrix carried;
  for (size_t done = 1; done <= stack.size(); ++done) {
    const Rbm& rbm = *stack[towards == Side::kHidden ? done - 1 : stack.size() - done];
    if (done == stack.size()) return Infer(rbm, towards, given, outputs, execution);
    execution.ThrowIfCancelled();
    Matrix means(given.rows(), rbm.layer(towards).size());
    Infer(rbm, towards, given, {.means = means.view()}, execution);
    carried = std::move(means);
    given = carried.view();
  }
}

Rbm FeedForward(Matrix weights, Layer output) {
  Layer input = UniformLayer(UnitType::kBinary, weights.rows());
  return {std::move(weights), std::move(input), std::move(output)};
}

Matrix FieldsForEachLabel(const Rbm& to_labels, std::span<const float> hidden_fields) {
  Matrix fields = to_labels.transposed;
  for (size_t label = 0; label < fields.rows(); ++label)
    AsArray(fields.row(label)) += AsArray(hidden_fields);
  return fields;
}

void SumOutHidden(const Layer& hidden, const Rbm& to_labels, ConstMatrixView for_each_label,
                  std::span<float> label_fields) {
  // Floats could not hold the differences beside a large shared part.
  const double shared = hidden.LogNormalizer(for_each_label.row(0));
  for (size_t label = 0; label < label_fields.size(); ++label) {
    label_fields[label] =
        to_labels.hidden.bias[label] +
        static_cast<float>(hidden.LogNormalizer(for_each_label.row(label)) - shared);
  }
}

}  // namespace rbm
