#pragma once

// Training the feed-forward network of an autoencoder or a classifier by backpropagation.

#include "core/train/course.h"

namespace rbm {

// An encoder with the stack's weights, then a decoder with their transposes.
std::vector<Rbm> Unroll(const Stack& stack);

// The model's upward pass, with a layer of labels on top that has yet to learn.
std::vector<Rbm> UntrainedClassifier(const Model& model, uint64_t seed);

// Runs a stage that goes on from `model.network`, and replaces it.
void FineTune(Course& course, const TrainingData& data, const TrainingOptions& options,
              Model& model);

}  // namespace rbm
