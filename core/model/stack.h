#pragma once

// RBMs on top of each other, each with the hidden layer of the one below as its input.

#include <span>
#include <vector>

#include "core/model/rbm.h"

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

// A layer of a feed-forward network: only its upward direction counts. `weights` is [input,
// output].
Rbm FeedForward(Matrix weights, Layer output);

// A classification RBM is two such layers. The first leads from the rows to the hidden units, and
// the second has their weights to the labels. Given the hidden fields of one row, this returns
// those with each label on in turn.
Matrix FieldsForEachLabel(const Rbm& to_labels, std::span<const float> hidden_fields);

// Minus the free energy of the row with each label, apart from what all of them share.
void SumOutHidden(const Layer& hidden, const Rbm& to_labels, ConstMatrixView for_each_label,
                  std::span<float> label_fields);

}  // namespace rbm
