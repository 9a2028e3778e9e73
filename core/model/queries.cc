#include "core/model/queries.h"

namespace rbm {

Outputs FeatureOutputs(std::optional<RandomKey> key, size_t first_row, StatesView out) {
  return key ? ChainStreams{*key, first_row}.Draw(Side::kHidden, 0, out)
             : Outputs{.means = out.floats()};
}

void ComputeFeatures(const Model& model, size_t layer, RowsView rows, std::optional<RandomKey> key,
                     size_t first_row, StatesView out, const Execution& execution) {
  Matrix filled;
  if (key) rows = WithDraws(model, rows, key, first_row, filled, execution);
  model.machine->Features(model.machine->CheckedLayer(layer), rows,
                          FeatureOutputs(key, first_row, out), execution);
}

void Decode(const Model& model, size_t layer, RowsView hidden, size_t first_row, MatrixView means,
            const Execution& execution) {
  for (size_t r = 0; r < hidden.rows(); ++r) {
    if (!HasHoles(hidden.Slice(r, 1))) continue;
    size_t column = 0;
    while (!std::isnan(hidden.At(r, column))) ++column;
    RejectCell("BAD_CELL", first_row + r, column, {}, "a hidden value cannot be missing");
  }
  model.machine->Decode(model.machine->CheckedLayer(layer), hidden, means, execution);
}

Columns ColumnsOfHidden(const Layer& hidden) {
  return {
      std::vector<Column>(hidden.binary() ? 0 : hidden.size(), {.type = ColumnType::kGaussian})};
}

RowsView WithDraws(const Model& model, RowsView rows, std::optional<RandomKey> key,
                   size_t first_row, Matrix& filled, const Execution& execution) {
  if (!HasHoles(rows)) return rows;
  filled = Matrix(rows.rows(), rows.cols());
  model.machine->Complete(rows, {.draws = filled.view(), .key = key, .first_row = first_row},
                          execution);
  return filled.view();
}

States Realize(const Model& model, RowsView rows, std::optional<RandomKey> key,
               const Execution& execution) {
  const States drawn = Binarize(model.visible(), rows, key, 0);
  Matrix filled;
  States states = model.visible().MakeStates(rows.rows());
  CopyRows(WithDraws(model, drawn.view(), key, 0, filled, execution), states.view());
  return states;
}

size_t Impute(const Model& model, const RowEncoder& encoder, RowsView rows,
              std::optional<RandomKey> key, size_t first_row, Cells& cells,
              const Execution& execution) {
  if (!HasHoles(rows)) return 0;
  Matrix filled;
  const Cells decoded =
      DecodeRows(model.columns, key ? WithDraws(model, rows, key, first_row, filled, execution)
                                    : WithExpectations(*model.machine, rows, filled, execution));
  const std::vector<Group> variables = model.visible().Variables();
  size_t holes = 0;
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t v = 0; v < variables.size(); ++v) {
      if (!std::isnan(rows.At(r, variables[v].first))) continue;
      cells.Set(r, encoder.SourceOf(v), decoded.view().At(r, v));
      ++holes;
    }
  }
  return holes;
}

void RequireLabels(const Model& model) {
  if (!model.labels().empty()) return;
  FailWith({"NEEDS_LABELS"}, ErrorKind::kFailedPrecondition,
           "this version has no labels to predict; train one with labels");
}

Matrix Classify(const Model& model, RowsView rows, const Execution& execution) {
  RequireLabels(model);
  Matrix filled;
  rows = WithExpectations(*model.machine, rows, filled, execution);
  const Network network = model.classifier.network;
  Matrix chances(rows.rows(), model.labels().size());
  if (!IsClassificationRbm(network)) {
    Forward(network, rows, {.means = chances.view()}, execution);
    return chances;
  }
  Matrix hidden_fields(rows.rows(), network[0].output.size());
  Forward(network.first(1), rows, {.fields = hidden_fields.view()}, execution);
  Matrix fields(chances.rows(), chances.cols());
  SumOutHidden(network[0].output, network[1], hidden_fields.view(), fields.view(), execution);
  network[1].output.Activate(fields.view(), {.means = chances.view()});
  return chances;
}

Cells MostProbableLabels(const Model& model, const Matrix& chances) {
  Cells cells(chances.rows(), 1);
  for (size_t r = 0; r < chances.rows(); ++r) {
    const std::span<const float> row = chances.row(r);
    cells.Set(r, 0, {{}, model.labels()[std::ranges::max_element(row) - row.begin()]});
  }
  return cells;
}

}  // namespace rbm
