#pragma once

#include "core/train/loop/stages.h"

namespace rbm {

// A feed-forward network to train by backpropagation.
struct FineTuning {
  // Where it starts.
  Network network;
  // Whether its outputs are the rows' labels, or else the rows themselves.
  bool labels;
  // The most units that one row needs at once.
  size_t width;
  // Overwrites the holes of a batch with quick draws.
  std::function<void(MatrixView rows, RandomKey key)> draw_holes;
  // Turns whole rows into the network's inputs. Null if those are the rows themselves.
  std::function<Matrix(RowsView rows)> encode = nullptr;
};

// Runs one stage, and returns the trained network.
std::vector<Dense> FineTune(Stages& stages, const TrainingData& data,
                            const TrainingOptions& options, const FineTuning& task);

}  // namespace rbm
