#pragma once

// What a row's units leave out of its cells: where a number lies within its level or beyond it,
// which of the rare values a pooled category was, and whether a cell fits its column at all.

#include "core/table/row_encoder.h"

namespace rbm {

// For each row of the encoder's latest block, which became `units`: minus the logarithm of its
// cells' density, given those units. It turns a free energy into one of the data's own units.
std::vector<double> CellCosts(const Columns& columns, const RowEncoder& encoder, RowsView units);

// For each unit, in nats. Both are empty if all would be 0.
struct UnitScores {
  // Added to a free energy, these leave how badly a row's numbers go together, and how rare its
  // categories are. A level's own chance says nothing, since all levels have about the same.
  std::vector<float> handicaps;
  // How rare a number is by itself.
  std::vector<float> rarities;
};

UnitScores ScoreUnits(const Columns& columns);

struct Oddity {
  size_t row;
  // Among those that give units.
  size_t column;
  // Infinite for a value that the column cannot hold.
  double nats;
};

// Of the encoder's latest block.
std::vector<Oddity> FindOddities(const Columns& columns, const RowEncoder& encoder, RowsView units);

}  // namespace rbm
