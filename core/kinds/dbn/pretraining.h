#pragma once

// Greedy training of a stack of RBMs (Hinton, Osindero and Teh 2006): each learns from the states
// that those below draw for the rows. It is all of a DBN's training, and the start of other deep
// kinds'.

#include "core/kinds/kind.h"
#include "core/layers/stack.h"

namespace rbm {

// RBMs from the lowest up, and the means of each level's units in training, the visible ones first.
struct TrainedStack {
  Stack stack() const { return StackOf(rbms); }
  std::vector<const Layer*> hidden_layers() const;
  // The layers above the lowest have a visible bias of their own, unless they share the hidden one
  // of the layer below.
  std::vector<NamedTensor> Tensors(bool shared_biases) const;
  static TrainedStack Load(TensorReader& tensors, std::vector<float> base_means,
                           bool shared_biases);

  std::vector<Rbm> rbms;
  Levels means;
};

// Kind::ChooseLayers() for a stack: two layers of the usual size, unless some are given.
std::vector<size_t> ChooseStack(std::vector<size_t> given, size_t rows, const Layer& visible,
                                std::string_view kind);

// The options of each RBM in turn. Together they spend `effort` times that of the options.
std::vector<TrainingOptions> OptionsOfLayers(const TrainingOptions& options,
                                             const std::vector<size_t>& layers, float effort = 1);

size_t PretrainingBytes(const std::vector<TrainingOptions>& layers, size_t rows,
                        const Layer& visible);

// One stage for each layer. `start` is empty, or has the RBMs to go on from.
TrainedStack Pretrain(Stages& stages, const TrainingData& data,
                      const std::vector<TrainingOptions>& layers, const Stack& start = {},
                      bool top_is_sampled = false);

}  // namespace rbm
