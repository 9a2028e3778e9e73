#pragma once

// RBMs on top of each other, each with the hidden layer of the one below as its input.

#include <span>
#include <vector>

#include "core/layers/rbm.h"

namespace rbm {

inline constexpr size_t kMaxLayers = 8;

// Borrowed, lowest first.
using Stack = std::vector<const Rbm*>;

Stack StackOf(std::span<const Rbm> rbms);

// The units at a level, where 0 is the lowest RBM's visible layer.
inline const Layer& LayerAt(const Stack& stack, size_t level) {
  return level == 0 ? stack[0]->visible : stack[level - 1]->hidden;
}

inline Stack Lowest(const Stack& stack, size_t count) {
  return {stack.begin(), stack.begin() + count};
}

// Hands the means from layer to layer, up to the highest or down to the lowest, which fills
// `outputs`.
void Pass(const Stack& stack, Side towards, RowsView given, const Outputs& outputs,
          const Execution& execution = {});

// A value for each unit, level by level.
using Levels = std::vector<std::vector<float>>;

}  // namespace rbm
