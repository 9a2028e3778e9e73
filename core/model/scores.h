#pragma once

// How well a model explains rows, given as the values of its visible units. Densities are in the
// data's own units. All of these but FitSums need a machine that is a distribution.

#include "core/model/model.h"
#include "core/table/cell_scores.h"

namespace rbm {

// With the holes summed out. A row's result depends on that row alone. Here and below, `cell_costs`
// are the rows' CellCosts(), or empty if those are all 0.
std::vector<double> FreeEnergies(const Model& model, RowsView rows,
                                 std::span<const double> cell_costs,
                                 const Execution& execution = {});

// Only states have a probability, so rows that hold chances are drawn as bits first, with the seed
// of log Z. Otherwise the result comes from `free_energies`, which are the rows' own.
std::vector<double> LogProbabilities(const Model& model, RowsView rows,
                                     std::span<const double> cell_costs,
                                     std::span<const double> free_energies,
                                     const LogPartition& partition, size_t first_row,
                                     const Execution& execution = {});

// The sums over blocks of rows from which an evaluation's means come.
struct FitSums {
  // `seed` is that of log Z, and `first_row` is where the block stands in the whole table.
  void Add(const Model& model, RowsView rows, std::span<const double> cell_costs, uint64_t seed,
           size_t first_row, const Execution& execution = {});

  double squared_error = 0;
  size_t known_cells = 0;
  // These stay as they are for a model that has no such thing.
  double free_energy = 0;
  std::optional<double> pseudo_likelihood{};
  // Some rows held chances.
  bool binarized = false;
};

}  // namespace rbm
