#pragma once

// The defaults: how the settings follow from the size of the data. tuning.h has the numbers.

#include "core/layers/dense.h"
#include "core/train/settings.h"

namespace rbm {

// One training run, fully decided.
struct Recipe {
  Settings settings;
  // Only its size and type count.
  Layer hidden{};
  size_t updates = 0;
  // The learning rate falls linearly to this share of its first value.
  double last_rate_factor = 1;
  // Whether the run ends once its scores keep falling.
  bool stops_early = false;
  // Whether its result is the last point of its curve, even if another has a better score.
  bool keeps_last = false;
  // Of backpropagation.
  float input_dropout = 0;
  float hidden_dropout = 0;
};

// These two have the options as given, and the defaults that do not depend on the length of the
// run.
Settings BaseSettings(const TrainingOptions& options, size_t batch_size, size_t columns);
ChainSettings BaseChains(const TrainingOptions& options, size_t usual_batch_size);

// `rows` is 0 if their number is not known.
Layer ChooseHiddenLayer(const TrainingOptions& options, size_t rows, const Layer& visible);

// How many rows to hold out for validation.
size_t HeldOutRows(const TrainingOptions& options, size_t rows);

// The number of near-equal batches that a pass over the rows is cut into.
size_t BatchesInEpoch(const Settings& settings, size_t rows);

// For an RBM.
Recipe ChooseRecipe(const TrainingOptions& options, size_t rows, const Layer& visible,
                    double share_with_holes = 0);

// What sets a machine apart that is trained as one RBM, though it is none.
struct JointDefaults {
  size_t gibbs_steps;
  // Multiplies that of the options.
  float effort;
  // Some of the visible units are inferred for each batch.
  bool infers;
};
Recipe ChooseJointRecipe(TrainingOptions options, size_t rows, const Layer& visible,
                         size_t hidden_units, const JointDefaults& defaults);

// For a network's reconstructions, or its labels.
Recipe ChooseFineTuning(const TrainingOptions& options, size_t rows, const Layer& visible,
                        Network network, bool labels);

// For rows that arrive as a stream.
Settings ChooseOnlineSettings(const TrainingOptions& options, const Layer& visible,
                              const Layer& hidden);

// The work of one update, in the units of StepCost().
double UpdateCost(const Settings& settings, const Layer& visible, const Layer& hidden);

// The most memory that training with these settings takes, besides its rows.
size_t TrainingBytes(const Settings& settings, const Layer& visible, const Layer& hidden);

// Options that ask for exactly these settings.
TrainingOptions AsOptions(const Settings& settings, const Layer& hidden);

// Every field as text, so that recipes can be compared across restarts and releases.
std::string Describe(const Recipe& recipe);

}  // namespace rbm
