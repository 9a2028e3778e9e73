#pragma once

// What a model makes of a block of rows, given as the values of its visible units. `first_row` is
// where the block stands in the caller's whole table, and with a key it settles every draw. Hidden
// layers are counted from 1, with 0 for the top.

#include "core/model/model.h"
#include "core/table/decoding.h"

namespace rbm {

// Where a layer's features go: its means, or with a key its states.
Outputs FeatureOutputs(std::optional<RandomKey> key, size_t first_row, StatesView out);
void ComputeFeatures(const Model& model, size_t layer, RowsView rows, std::optional<RandomKey> key,
                     size_t first_row, StatesView out, const Execution& execution = {});

// The visible means, given rows of a hidden layer. Throws if one has a hole.
void Decode(const Model& model, size_t layer, RowsView hidden, size_t first_row, MatrixView means,
            const Execution& execution = {});
// How such rows are read from cells.
Columns ColumnsOfHidden(const Layer& hidden);

// The rows, or if they have holes, a copy in `filled` with draws from the model in them.
RowsView WithDraws(const Model& model, RowsView rows, std::optional<RandomKey> key,
                   size_t first_row, Matrix& filled, const Execution& execution = {});
// Whole states for rows: probabilities are drawn as bits, and holes and broken blocks from the
// model. Without a key, all rows use the same numbers.
States Realize(const Model& model, RowsView rows, std::optional<RandomKey> key,
               const Execution& execution = {});

// Fills the holes of `cells`, the table's rows from `how.first_row` on. Draws are joint ones, and
// no hole gets the label of a pool. Returns how many holes there were.
size_t Impute(const Model& model, RowEncoder& encoder, const Decoding& how, Cells& cells,
              const Execution& execution = {});

// Throws unless the model has labels.
void RequireLabels(const Model& model);
// p(label | row), with a column for each of the model's labels.
Matrix Classify(const Model& model, RowsView rows, const Execution& execution = {});
// One column, from those chances.
Cells MostProbableLabels(const Model& model, const Matrix& chances);

}  // namespace rbm
