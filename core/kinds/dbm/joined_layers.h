#pragma once

// A deep Boltzmann machine is a stack whose neighbours agree on the layer between them. Its even
// layers connect only to odd ones, so it is also one RBM: with the data's units and the even hidden
// layers as its visible side, and the odd ones as its hidden side.

#include "core/layers/stack.h"

namespace rbm {

constexpr Side SideOf(size_t level) { return level % 2 == 0 ? Side::kVisible : Side::kHidden; }
// Where a level's units start on their side.
size_t OffsetOf(const Stack& stack, size_t level);

Layer JoinedLayer(const Stack& stack, Side side);
Rbm Join(const Stack& stack);
// Copies the parameters into a stack that has the right shapes.
void Split(const Rbm& joined, std::span<Rbm> stack);
// Those between layers that are no neighbours.
std::vector<WeightBlock> AbsentWeights(const Stack& stack);

std::vector<float> JoinLevels(const Levels& levels, Side side);
Levels SplitLevels(const Stack& stack, std::span<const float> visible,
                   std::span<const float> hidden);

}  // namespace rbm
