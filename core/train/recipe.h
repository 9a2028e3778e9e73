#pragma once

// The defaults: how the settings follow from the size of the data.

#include "core/train/options.h"

namespace rbm {

// One training run, fully decided.
struct Recipe {
  Settings settings;
  size_t hidden_units = 0;
  size_t updates = 0;
  // The learning rate falls linearly to this share of its first value.
  double last_rate_factor = 1;
  bool stops_early = false;
};

// `rows` is 0 if their number is not known.
size_t DefaultHiddenUnits(size_t rows, size_t columns);

// How many rows to hold out for validation.
size_t HeldOutRows(const TrainingOptions& options, size_t rows);

// The number of near-equal batches that a pass over the rows is cut into.
size_t BatchesInEpoch(const Settings& settings, size_t rows);

Recipe ChooseRecipe(const TrainingOptions& options, size_t rows, size_t columns);

// For rows that arrive as a stream. Requires `options.hidden_units`.
Settings ChooseOnlineSettings(const TrainingOptions& options, size_t columns);

// The work of one update, in the units of StepCost().
double UpdateCost(const Settings& settings, size_t visible_units, size_t hidden_units);

// Options that ask for exactly these settings.
TrainingOptions AsOptions(const Settings& settings, size_t hidden_units);

}  // namespace rbm
