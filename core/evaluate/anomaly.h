#pragma once

#include <optional>

#include "core/model/model.h"

namespace rbm {

// Whole states for rows: probabilities are drawn as bits, and holes from the model. The draws are
// keyed as for Marginals.
States Realize(const Model& model, RowsView rows, std::optional<RandomKey> key,
               const Execution& execution = {});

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
// every row, so that it can be set beside whole training rows. Only an RBM names causes.
std::vector<Anomaly> FindAnomalies(const Model& model, RowsView rows, size_t most_causes,
                                   const Execution& execution = {});

}  // namespace rbm
