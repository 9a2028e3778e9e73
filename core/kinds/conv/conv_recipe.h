#pragma once

// The defaults of the convolutional RBM. conv_tuning.h has the numbers.

#include "core/kinds/conv/conv_rbm.h"
#include "core/train/data/training_data.h"
#include "core/train/recipe.h"

namespace rbm {

// What pictures are mostly made of. It means nothing for sequences.
enum class Texture { kStrokes, kAreas };
Texture TextureOf(const TrainingData& data);

struct ConvPlan {
  ConvShape shape;
  // The mean of the pooled units, or 0 if they are left free.
  float sparsity;
};

// Lowest first. Throws unless the rows have a shape, and every layer fits the one below.
std::vector<ConvPlan> PlanLayers(const TrainingOptions& options, const Layer& visible,
                                 Texture texture);

Recipe ChooseConvRecipe(const TrainingOptions& options, size_t rows, const ConvShape& shape);

// Small random filters, between visible units that have the means and sparse hidden ones.
ConvRbm InitialConvRbm(const ConvPlan& plan, const Layer& visible, std::span<const float> means,
                       uint64_t seed);

}  // namespace rbm
