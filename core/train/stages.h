#pragma once

// The stages in which each kind of model but the RBM is trained. The options have the kind and the
// layers' sizes, and `model` has the kind and the base means. If training goes on, it has the rest
// too.

#include "core/train/course.h"

namespace rbm {

// For the RBM under one of the hidden layers, counted from 1.
TrainingOptions OptionsOfLayer(TrainingOptions options, size_t layer);

// Greedily: each RBM on the states that those below draw for the rows. `start` may be null.
void TrainLayers(Course& course, const TrainingData& data, const TrainingOptions& options,
                 const Model* start, Model& model);

void TrainAutoencoder(Course& course, const TrainingData& data, const TrainingOptions& options,
                      bool goes_on, Model& model);
void TrainDbm(Course& course, const TrainingData& data, const TrainingOptions& options,
              bool goes_on, Model& model);
void TrainBm(Course& course, const TrainingData& data, const TrainingOptions& options, bool goes_on,
             Model& model);

}  // namespace rbm
