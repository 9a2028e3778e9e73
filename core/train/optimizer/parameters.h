#pragma once

#include "core/layers/dense.h"
#include "core/layers/rbm.h"
#include "core/train/optimizer/gradient.h"
#include "core/train/settings.h"

namespace rbm {

// A number for each parameter of one weight matrix and of the units at its two ends. The inputs of
// a dense layer have none.
struct Parameters {
  Matrix weights;
  std::vector<float> input_bias;
  std::vector<float> input_precision;
  std::vector<float> output_bias;
};

// What the optimizer hands from one step to the next, for one block of parameters.
struct OptimizerState {
  // The means of the units at both ends. They centre the gradient; the parameters themselves always
  // stay in the plain form.
  std::vector<float> input_means;
  std::vector<float> output_means;
  // RMSprop's mean squares, or SGD's momentum.
  Parameters memory;
  // A sliding mean of the parameters, which is free of most of their sampling noise.
  Parameters mean;
};

// One weight matrix and its units as the optimizer sees them, whatever they are part of. It borrows
// all of them. An objective that uses the same weights in several places adds up their gradients.
struct ParameterBlock {
  Parameters Current() const;
  // What has been learned: the sliding mean, if the settings keep one.
  Parameters Result(const Settings& settings) const {
    return settings.mean_share == 0 ? Current() : state.mean;
  }
  void Assign(Parameters values) const;
  // Forgets all earlier steps. `input_means` are those of the data.
  void Restart(std::vector<float> input_means) const;

  Matrix& weights;
  Matrix& transposed;
  // Null for a dense layer.
  Layer* input;
  Layer& output;
  Gradient& gradient;
  OptimizerState& state;
  // These weights stay zero.
  std::span<const WeightBlock> absent{};
  // Of the inputs, also for a dense layer that takes the rows. Otherwise null.
  const Layer* input_types = input;
  // Those of the training rows, for a dense layer that gives the rows. Otherwise empty.
  std::span<const float> output_data_means{};
};

// An Rbm or a Dense with all that the optimizer keeps for it. A plain value.
template <typename Layers>
struct Trainable {
  Trainable(Layers start, OptimizerState earlier)
      : layers(std::move(start)),
        gradient(layers.weights.rows(), layers.weights.cols()),
        state(std::move(earlier)) {
    if constexpr (std::is_same_v<Layers, Rbm>) layers.grid = 0;
  }
  Trainable(Layers start, std::vector<float> input_means)
      : Trainable(std::move(start), OptimizerState()) {
    block().Restart(std::move(input_means));
  }

  ParameterBlock block() {
    if constexpr (std::is_same_v<Layers, Rbm>) {
      return {layers.weights, layers.transposed, &layers.visible, layers.hidden, gradient, state,
              absent};
    } else {
      return {layers.weights, layers.transposed, nullptr, layers.output, gradient, state, absent};
    }
  }

  Layers layers;
  Gradient gradient;
  OptimizerState state;
  std::vector<WeightBlock> absent;
};

// Layers with the given types of units and these values.
Rbm RbmWith(Parameters values, Layer visible, Layer hidden);
Dense DenseWith(Parameters values, Layer output);

// Small random weights between layers of the given types. The visible one already has the means.
Rbm InitialRbm(const Layer& visible, std::span<const float> visible_means, const Layer& hidden,
               uint64_t seed);

}  // namespace rbm
