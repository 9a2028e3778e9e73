#pragma once

#include "core/kinds/conv/conv_rbm.h"
#include "core/train/loop/objective.h"
#include "core/train/recipe.h"

namespace rbm {

// The log-likelihood of the rows under a convolutional RBM, less a penalty that holds each filter's
// pooled units at a mean activity. Without it, filters learn to copy single pixels. So the
// likelihood alone does not tell which point of a run is best.
//
// The optimizer sees two blocks. The first has the filters and their biases. The second has no
// weights that count: its biases are the visible ones and, for Gaussian units, the logarithm of the
// one precision that all share. Filters and biases are then held in forms that do not have to move
// when the precision does.
class ConvObjective : public Objective {
 public:
  ConvObjective(const Recipe& recipe, const TrainingData& data, const ConvRbm& start,
                float sparsity_target);

  // `values` are those of the two blocks, and `like` has the same shape.
  static ConvRbm RbmOf(const std::vector<Parameters>& values, const ConvRbm& like);

  std::vector<ParameterBlock> Blocks() override { return {filters_.block(), biases_.block()}; }
  void ComputeGradients(const Batch& batch, const Execution& execution) override;
  std::vector<size_t> ScoredUpdates() const override;
  CurvePoint Score(const std::vector<Parameters>& result, size_t updates, Schedule& schedule,
                   const Execution& execution) override;

 private:
  // With the holes drawn.
  Matrix Whole(const ConvRbm& rbm, RowsView rows, RandomKey key, const Execution& execution) const;

  Recipe recipe_;
  const TrainingData& data_;
  const ConvRbm& start_;
  float sparsity_target_;
  RandomKey key_;
  Layer base_;
  Trainable<Dense> filters_;
  Trainable<Dense> biases_;
};

// For each tap, the mean of the visible units that it meets.
std::vector<float> TapMeans(const Windows& windows, std::span<const float> visible_means);

}  // namespace rbm
