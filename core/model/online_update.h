#pragma once

// Online updates of a model. They are for one RBM without labels, since other models are trained in
// stages that each need all the rows.

#include "core/model/model.h"
#include "core/train/loop/online.h"

namespace rbm {

// Throws unless the model, which may be null, can learn from a stream of rows as the options ask.
void CheckOnline(const TrainingOptions& options, const Model* model);

// With small random weights, before any data has been seen.
Model UntrainedModel(Columns columns, const Layer& visible, const Layer& hidden, uint64_t seed);

// A new run from the model's parameters.
OnlineTrainer StartOnline(const Model& model, bool untrained, const TrainingOptions& options);

// What the trainer has made of `start` so far. Throws if it has diverged.
Model UpdatedModel(const Model& start, OnlineTrainer& trainer, const Execution& execution = {});

}  // namespace rbm
