#include "core/kinds/dbm/joined_layers.h"

namespace rbm {
namespace {

// The weights between an even level and an odd one, in either order.
WeightBlock BlockOf(const Stack& stack, size_t even, size_t odd) {
  if (even % 2 != 0) std::swap(even, odd);
  return {OffsetOf(stack, even), LayerAt(stack, even).size(), OffsetOf(stack, odd),
          LayerAt(stack, odd).size()};
}

void CopyPart(const Layer& from, size_t first, Layer& to) {
  std::copy_n(&from.bias[first], to.size(), to.bias.begin());
  if (!to.discrete()) std::copy_n(&from.precision[first], to.size(), to.precision.begin());
}

}  // namespace

size_t OffsetOf(const Stack& stack, size_t level) {
  return level < 2 ? 0 : OffsetOf(stack, level - 2) + LayerAt(stack, level - 2).size();
}

Layer JoinedLayer(const Stack& stack, Side side) {
  Layer joined;
  for (size_t level = 0; level <= stack.size(); ++level) {
    if (SideOf(level) == side) joined.Extend(LayerAt(stack, level));
  }
  return joined;
}

Rbm Join(const Stack& stack) {
  Layer visible = JoinedLayer(stack, Side::kVisible);
  Layer hidden = JoinedLayer(stack, Side::kHidden);
  CheckShape(visible.size(), hidden.size());
  Matrix weights(visible.size(), hidden.size());
  for (size_t level = 0; level < stack.size(); ++level) {
    const WeightBlock block = BlockOf(stack, level, level + 1);
    CopyRows((level % 2 == 0 ? stack[level]->weights : stack[level]->transposed).view(),
             weights.view().Slice(block.top, block.rows).Columns(block.left, block.cols));
  }
  return {std::move(weights), std::move(visible), std::move(hidden)};
}

void Split(const Rbm& joined, std::span<Rbm> stack) {
  const Stack shapes = StackOf(stack);
  for (size_t level = 0; level < stack.size(); ++level) {
    Rbm& rbm = stack[level];
    const bool even = level % 2 == 0;
    const WeightBlock block = BlockOf(shapes, level, level + 1);
    CopyRows(joined.weights.view().Slice(block.top, block.rows).Columns(block.left, block.cols),
             (even ? rbm.weights : rbm.transposed).view());
    CopyRows(joined.transposed.view().Slice(block.left, block.cols).Columns(block.top, block.rows),
             (even ? rbm.transposed : rbm.weights).view());
    CopyPart(joined.layer(SideOf(level)), OffsetOf(shapes, level), rbm.visible);
    CopyPart(joined.layer(SideOf(level + 1)), OffsetOf(shapes, level + 1), rbm.hidden);
  }
}

std::vector<WeightBlock> AbsentWeights(const Stack& stack) {
  std::vector<WeightBlock> blocks;
  for (size_t lower = 0; lower <= stack.size(); ++lower) {
    for (size_t upper = lower + 3; upper <= stack.size(); upper += 2)
      blocks.push_back(BlockOf(stack, lower, upper));
  }
  return blocks;
}

std::vector<float> JoinLevels(const Levels& levels, Side side) {
  std::vector<float> joined;
  for (size_t level = 0; level < levels.size(); ++level) {
    if (SideOf(level) == side)
      joined.insert(joined.end(), levels[level].begin(), levels[level].end());
  }
  return joined;
}

Levels SplitLevels(const Stack& stack, std::span<const float> visible,
                   std::span<const float> hidden) {
  Levels levels;
  for (size_t level = 0; level <= stack.size(); ++level) {
    const std::span<const float> part =
        (level % 2 == 0 ? visible : hidden)
            .subspan(OffsetOf(stack, level), LayerAt(stack, level).size());
    levels.emplace_back(part.begin(), part.end());
  }
  return levels;
}

}  // namespace rbm
