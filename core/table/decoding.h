#pragma once

// From the values of a layer's units back to cells.

#include "core/base/random.h"
#include "core/table/columns.h"

namespace rbm {

struct Decoding {
  enum class Results {
    // The units are means. Each cell is the nearest that its column could hold, in the column's own
    // spelling. Gaussian columns, and binary ones without words, get their expectations.
    kValues,
    // All numbers are expectations. A category is still its most probable label.
    kExpectations,
    // The units are states, and a number or a date is drawn within its level.
    kDraws,
  };

  Results results = Results::kValues;
  // With where the rows stand in the whole table, it settles the draws.
  RandomKey key{};
  size_t first_row = 0;
};

// The result has the columns that give units.
Cells DecodeRows(const Columns& columns, RowsView units, const Decoding& decoding = {});

struct SquaredErrors {
  double sum = 0;
  size_t cells = 0;
};

// Between the known cells of rows and their reconstructions: on the scale of [0, 1] for binary
// columns, in deviations for numbers and dates, and 1 for a wholly wrong category.
SquaredErrors ErrorsOf(const Columns& columns, RowsView units, ConstMatrixView reconstruction);

}  // namespace rbm
