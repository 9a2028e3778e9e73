#include "core/evaluate/queries.h"

#include "core/base/eigen.h"
#include "core/evaluate/site_sums.h"
#include "core/kernels/product.h"
#include "core/model/mean_field.h"
#include "core/sample/undirected_part.h"

namespace rbm {
namespace {

// The rows at column `first` of wider ones that are otherwise missing.
Matrix AmongHoles(RowsView rows, size_t first, size_t width) {
  Matrix wide(rows.rows(), width);
  AsEigen(wide.view()).setConstant(NAN);
  if (rows.cols() != 0) CopyRows(rows, wide.view().Columns(first, rows.cols()));
  return wide;
}

// `filled` keeps the result if there are holes.
RowsView WithExpectations(const Model& model, RowsView rows, Matrix& filled,
                          const Execution& execution) {
  if (!HasHoles(rows)) return rows;
  filled = Matrix(rows.rows(), rows.cols());
  Complete(model, rows, {.expectations = filled.view()}, execution);
  return filled.view();
}

// Of all of a bm's units.
Matrix SiteMeans(const Model& model, RowsView rows, const Execution& execution) {
  Matrix means(rows.rows(), model.bm.couplings.rows());
  Marginalize(Sites(model), rows, {.expectations = means.view()}, execution);
  return means;
}

void InferInBm(const Model& model, RowsView rows, const Outputs& outputs,
               const Execution& execution) {
  const bool draws = !outputs.states.empty();
  Matrix all =
      draws ? Matrix(rows.rows(), model.bm.couplings.rows()) : SiteMeans(model, rows, execution);
  if (draws) {
    Marginalize(Sites(model), rows,
                {.draws = all.view(), .key = outputs.key, .first_row = outputs.first_row},
                execution);
  }
  CopyRows(all.view().Columns(rows.cols(), model.bm.hidden.size()),
           draws ? outputs.states : StatesView(outputs.means));
}

MeanField Settle(const Model& model, RowsView rows, const Execution& execution) {
  return {model.stack(), model.TypicalMeans(), rows, {}, MeanField::kSweeps, execution};
}

}  // namespace

void InferHidden(const Model& model, size_t layer, RowsView rows, const Outputs& outputs,
                 const Execution& execution) {
  const Layer& hidden = model.hidden(layer);
  if (layer == 0) layer = model.depth();
  if (model.kind == ModelKind::kBm) return InferInBm(model, rows, outputs, execution);
  if (model.kind == ModelKind::kDbm)
    return hidden.Activate(Settle(model, rows, execution).fields(layer), outputs);
  Stack stack = Lowest(model.stack(), layer);
  Matrix carried;
  if (model.kind == ModelKind::kAutoencoder) {
    rows = WithExpectations(model, rows, carried, execution);
  } else if (HasHoles(rows)) {
    carried = Matrix(rows.rows(), model.rbm.hidden.size());
    Marginalize({model.rbm, BaseLayer(model)}, rows, {.hidden_means = carried.view()}, execution);
    if (layer == 1) return CopyRows(carried.view(), outputs.means);
    rows = carried.view();
    stack.erase(stack.begin());
  }
  Pass(stack, Side::kHidden, rows, outputs, execution);
}

void Decode(const Model& model, size_t layer, RowsView hidden, MatrixView means,
            const Execution& execution) {
  if (layer == 0) layer = model.depth();
  if (model.kind == ModelKind::kBm) {
    const Matrix given = AmongHoles(hidden, means.cols, means.cols + hidden.cols());
    CopyRows(SiteMeans(model, given.view(), execution).view().Columns(0, means.cols), means);
  } else if (model.kind == ModelKind::kAutoencoder) {
    // Each layer of the encoder feeds the next, so a lower one decodes by way of the code.
    Pass(StackOf(std::span(model.network).subspan(layer)), Side::kHidden, hidden, {.means = means},
         execution);
  } else if (model.kind == ModelKind::kDbm && layer > 1) {
    const Matrix unknown = AmongHoles(ConstMatrixView{.rows = hidden.rows()}, 0, means.cols);
    CopyRows(MeanField(Lowest(model.stack(), layer), model.TypicalMeans(), unknown.view(), hidden,
                       MeanField::kSweeps, execution)
                 .means(0),
             means);
  } else {
    Pass(Lowest(model.stack(), layer), Side::kVisible, hidden, {.means = means}, execution);
  }
}

void Reconstruct(const Model& model, RowsView rows, MatrixView means, const Execution& execution) {
  if (model.kind == ModelKind::kBm) {
    Matrix fields(rows.rows(), model.bm.couplings.cols());
    MultiplyAndActivate(SiteMeans(model, rows, execution).view(), model.bm.couplings,
                        model.bm.Units().bias, {.fields = fields.view()}, execution);
    return model.bm.visible.Activate(fields.view().Columns(0, means.cols), {.means = means});
  }
  // A DBM's first layer has heard from all those above.
  const size_t layer = model.kind == ModelKind::kDbm ? 1 : 0;
  Matrix hidden(rows.rows(), model.hidden(layer).size());
  InferHidden(model, layer, rows, {.means = hidden.view()}, execution);
  Decode(model, layer, hidden.view(), means, execution);
}

void Complete(const Model& model, RowsView rows, const Marginals& outputs,
              const Execution& execution) {
  if (model.kind != ModelKind::kDbm && model.kind != ModelKind::kBm)
    return Marginalize({model.rbm, BaseLayer(model)}, rows, outputs, execution);
  const MatrixView out = outputs.draws.empty() ? outputs.expectations : outputs.draws;
  CopyRows(rows, out);
  if (!HasHoles(rows)) return;
  std::optional<UndirectedPart> part;
  if (model.kind == ModelKind::kDbm) part.emplace(model);
  const size_t width = part ? part->rbm().visible.size() : model.bm.couplings.rows();
  const Execution alone = execution.OnOneThread();
  const std::optional<Sites> sites = part ? std::nullopt : std::optional(Sites(model));
  // Row by row, since hidden units would give even whole rows holes.
  execution.ParallelFor(rows.rows(), SIZE_MAX, [&](size_t r) {
    if (!HasHoles(rows.Slice(r, 1))) return;
    const Matrix given = AmongHoles(rows.Slice(r, 1), 0, width);
    Matrix filled(1, width);
    Marginals wide{.key = outputs.key, .first_row = outputs.first_row + r};
    (outputs.draws.empty() ? wide.expectations : wide.draws) = filled.view();
    part ? Marginalize(part->path(), given.view(), wide, alone)
         : Marginalize(*sites, given.view(), wide, alone);
    CopyRows(filled.view().Columns(0, out.cols), out.Slice(r, 1));
  });
}

void RequireLabels(const Model& model) {
  if (!model.labels.empty()) return;
  Fail(ErrorKind::kFailedPrecondition,
       "this version has no labels to predict; train an rbm, a dbn or a dbm with --labels");
}

void Classify(const Model& model, RowsView rows, MatrixView probabilities,
              const Execution& execution) {
  RequireLabels(model);
  Matrix filled;
  rows = WithExpectations(model, rows, filled, execution);
  if (model.kind != ModelKind::kRbm)
    return Pass(StackOf(model.network), Side::kHidden, rows, {.means = probabilities}, execution);
  const Rbm& to_hidden = model.network[0];
  const Rbm& to_labels = model.network[1];
  Matrix hidden_fields(rows.rows(), to_hidden.hidden.size());
  Infer(to_hidden, Side::kHidden, rows, {.fields = hidden_fields.view()}, execution);
  Matrix fields(rows.rows(), probabilities.cols);
  execution.ParallelFor(
      rows.rows(), 16 * rows.rows() * fields.cols() * hidden_fields.cols(), [&](size_t r) {
        execution.ThrowIfCancelled();
        SumOutHidden(to_hidden.hidden, to_labels,
                     FieldsForEachLabel(to_labels, hidden_fields.row(r)).view(), fields.row(r));
      });
  to_labels.hidden.Activate(fields.view(), {.means = probabilities});
}

}  // namespace rbm
