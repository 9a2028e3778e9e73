#pragma once

// How unusual rows are, beside the training rows. It needs a machine that is a distribution.
//
// A row's score is the sum of its numbers' rarities, its cells' oddities, and its misfit: the free
// energy with the handicaps of its units. Rows that are extreme in many columns at once fit each
// other very well, so the misfit counts as at least the median of the training rows'. Without
// numeric columns and pools, the score is the free energy.

#include "core/model/model.h"
#include "core/table/cell_scores.h"

namespace rbm {

// Sets the model's usual misfit and its quantiles, from states of training rows.
void RankAgainst(RowsView states, Model& model, const Execution& execution = {});

struct Anomaly {
  struct Cause {
    // Among those that give units.
    size_t column;
    // How much lower the row's score would be with this one cell at its best.
    float nats;
  };

  // In nats, and higher for stranger rows.
  double score = 0;
  // The share of the training rows that score lower, from 0 to 100.
  double percentile = 0;
  // Largest first. A missing value is never one.
  std::vector<Cause> causes{};
};

// A row's holes are drawn from the model and its probabilities as bits, with the same numbers for
// every row, so that it can be set beside whole training rows. A row with a cell that its column
// cannot hold, or with a broken block, scores above them all. Other causes need exact conditionals.
std::vector<Anomaly> FindAnomalies(const Model& model, RowsView rows, std::vector<Oddity> oddities,
                                   size_t most_causes, const Execution& execution = {});

}  // namespace rbm
