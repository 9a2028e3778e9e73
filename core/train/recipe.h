#pragma once

// The defaults: how the settings follow from the size of the data.

#include "core/train/options.h"

namespace rbm {

inline constexpr size_t kFillingSteps = 8;

// One training run, fully decided.
struct Recipe {
  Settings settings;
  // Only its size and type count.
  Layer hidden{};
  size_t updates = 0;
  // The learning rate falls linearly to this share of its first value.
  double last_rate_factor = 1;
  bool stops_early = false;
  // Of backpropagation.
  float input_dropout = 0;
  float hidden_dropout = 0;
};

// `rows` is 0 if their number is not known.
Layer ChooseHiddenLayer(const TrainingOptions& options, size_t rows, const Layer& visible);

// How many rows to hold out for validation.
size_t HeldOutRows(const TrainingOptions& options, size_t rows);

// The number of near-equal batches that a pass over the rows is cut into.
size_t BatchesInEpoch(const Settings& settings, size_t rows);

Recipe ChooseRecipe(const TrainingOptions& options, size_t rows, const Layer& visible, bool holes);

// The sizes of a model's hidden layers, lowest first. Throws if it would be past the limits.
std::vector<size_t> ChooseLayers(const TrainingOptions& options, size_t rows, const Layer& visible);

// For all units of a DBM or a bm at once, which `visible` and `hidden_units` stand for as in an
// RBM.
Recipe ChooseJointRecipe(TrainingOptions options, size_t rows, const Layer& visible,
                         size_t hidden_units, bool infers);

// For a network's reconstructions, or its labels.
Recipe ChooseFineTuning(const TrainingOptions& options, size_t rows, const Stack& network,
                        bool labels);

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
