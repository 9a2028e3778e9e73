#pragma once

// How well a model explains rows, given as the values of its visible units. Densities are in the
// data's own units. All of these but FitSums need a machine that is a distribution.

#include "core/model/model.h"

namespace rbm {

// With the holes summed out. A row's result depends on that row alone.
std::vector<double> FreeEnergies(const Model& model, RowsView rows,
                                 const Execution& execution = {});

// Only states have a probability, so rows that hold chances are drawn as bits first, with the seed
// of log Z. Otherwise the result comes from `free_energies`, which are the rows' own.
std::vector<double> LogProbabilities(const Model& model, RowsView rows,
                                     std::span<const double> free_energies,
                                     const LogPartition& partition, size_t first_row,
                                     const Execution& execution = {});

// The sums over blocks of rows from which an evaluation's means come.
struct FitSums {
  // `seed` is that of log Z, and `first_row` is where the block stands in the whole table.
  void Add(const Model& model, RowsView rows, uint64_t seed, size_t first_row,
           const Execution& execution = {});

  double squared_error = 0;
  size_t known_cells = 0;
  // These stay as they are for a model that has no such thing.
  double free_energy = 0;
  std::optional<double> pseudo_likelihood{};
  // Some rows held chances.
  bool binarized = false;
};

// For Model::energy_quantiles, from states of training rows.
std::vector<float> EnergyQuantiles(const Model& model, RowsView states,
                                   const Execution& execution = {});

struct Anomaly {
  struct Cause {
    size_t variable;
    // How much higher the row's log-probability would be with this one value at its best.
    float nats;
  };

  // The share of the training rows that are more probable, from 0 to 100.
  double percentile = 0;
  // Largest first. A missing value is never one.
  std::vector<Cause> causes;
};

// A row's holes are drawn from the model and its probabilities as bits, with the same numbers for
// every row, so that it can be set beside whole training rows. Causes need exact conditionals.
std::vector<Anomaly> FindAnomalies(const Model& model, RowsView rows, size_t most_causes,
                                   const Execution& execution = {});

}  // namespace rbm
