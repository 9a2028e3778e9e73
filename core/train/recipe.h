#pragma once

// The defaults: how the settings follow from the size of the data.

#include "core/train/options.h"

namespace rbm {

// One training run, fully decided.
struct Recipe {
  Settings settings;
  // Only its size and type count.
  Layer hidden{};
  size_t updates = 0;
  // The learning rate falls linearly to this share of its first value.
  double last_rate_factor = 1;
  bool stops_early = false;
};

// `rows` is 0 if their number is not known.
Layer ChooseHiddenLayer(const TrainingOptions& options, size_t rows, const Layer& visible);

// How many rows to hold out for validation.
size_t HeldOutRows(const TrainingOptions& options, size_t rows);

// The number of near-equal batches that a pass over the rows is cut into.
size_t BatchesInEpoch(const Settings& settings, size_t rows);

Recipe ChooseRecipe(const TrainingOptions& options, size_t rows, const Layer& visible, bool holes);

// For rows that arrive as a stream.
Settings ChooseOnlineSettings(const TrainingOptions& options, const Layer& visible,
                              const Layer& hidden);

// The work of one update, in the units of StepCost().
double UpdateCost(const Settings& settings, const Layer& visible, const Layer& hidden);

// The most memory that training with these settings takes, besides its rows.
size_t TrainingBytes(const Settings& settings, const Layer& visible, const Layer& hidden);

// Options that ask for exactly these settings.
TrainingOptions AsOptions(const Settings& settings, const Layer& hidden);

}  // namespace rbm
