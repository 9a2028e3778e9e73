#pragma once

// Sets a model's samples beside its rows, so that a population that they miss shows.

#include "core/model/model.h"

namespace rbm {

struct PopulationMap {
  // [row, 2]: places on the first two principal components of the rows.
  Matrix rows;
  Matrix samples;
  // Of the clusters. Both sum to 1.
  std::vector<double> row_shares;
  std::vector<double> sample_shares;
};

// Both are whole states. The clusters are the model's, or if it has none, those of the rows.
PopulationMap MapPopulations(const Model& model, RowsView rows, RowsView samples);

}  // namespace rbm
