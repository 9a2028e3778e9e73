#include "core/model/queries.h"

#include "core/kinds/kind.h"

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
  const std::vector<Block>& blocks = model.columns.blocks;
  Matrix mended;
  rows = WithoutSlips(blocks, drawn.view(), FindSlips(blocks, drawn.view()), mended);
  Matrix filled;
  States states = model.visible().MakeStates(rows.rows());
  CopyRows(WithDraws(model, rows, key, 0, filled, execution), states.view());
  return states;
}

size_t Impute(const Model& model, RowEncoder& encoder, const Decoding& how, Cells& cells,
              const Execution& execution) {
  const RowsView encoded = encoder.Encode(cells.view(), how.first_row, execution);
  if (!HasHoles(encoded) && model.columns.blocks.empty()) return 0;
  Matrix rows = ToMatrix(encoded);
  std::vector<std::pair<size_t, size_t>> holes;
  model.columns.ForEachUsed(rows.cols(), [&](const Column& column, size_t used, size_t unit) {
    for (size_t r = 0; r < rows.rows(); ++r) {
      // The rest of a block may have told the encoder what a missing cell is.
      const bool implied = column.type == ColumnType::kBinary && !model.columns.blocks.empty() &&
                           encoder.CellAt(r, used).missing();
      if (!std::isnan(rows(r, unit)) && !implied) continue;
      holes.emplace_back(r, used);
      if (column.pooled_values != 0) rows(r, unit + column.units() - 1) = 0;
    }
  });
  if (holes.empty()) return 0;

  Matrix filled;
  const Cells decoded =
      DecodeRows(model.columns,
                 how.results == Decoding::Results::kDraws
                     ? WithDraws(model, rows.view(), how.key, how.first_row, filled, execution)
                     : WithExpectations(*model.machine, rows.view(), filled, execution),
                 how);
  for (const auto& [row, used] : holes)
    cells.Set(row, encoder.SourceOf(used), decoded.view().At(row, used));
  return holes.size();
}

void RequireLabels(const Model& model) {
  if (!model.labels().empty()) return;
  FailWith({"NEEDS_LABELS"}, ErrorKind::kFailedPrecondition,
           "this version has no labels to predict; train one with labels");
}

Matrix Classify(const Model& model, RowsView rows, const Execution& execution) {
  RequireLabels(model);
  Matrix inputs;
  if (model.machine->kind().shares_filters) {
    inputs = TopFeatures(*model.machine, rows, execution);
    rows = inputs.view();
  } else {
    rows = WithExpectations(*model.machine, rows, inputs, execution);
  }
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
