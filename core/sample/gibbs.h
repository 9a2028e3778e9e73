#pragma once

#include "core/base/random.h"
#include "core/model/rbm.h"

namespace rbm {

// The random streams of a batch of chains. Chain r draws as number `first_chain + r` of the run,
// so a run can be cut into batches anywhere.
struct ChainStreams {
  RandomKey key;
  size_t first_chain = 0;

  ChainStreams With(Purpose purpose) const { return {key.With(purpose), first_chain}; }

  // The activation that draws `states` of the layer on `side` at the given step.
  Activation Draw(Side side, size_t step, BitsView states) const {
    const Purpose purpose = side == Side::kVisible ? Purpose::kVisible : Purpose::kHidden;
    return {.states = states, .key = key.With(purpose).With(step), .first_row = first_chain};
  }
};

// Roughly proportional to the time of one Gibbs step of one chain. Budgets count this and not
// seconds, so that a result does not depend on the machine's speed.
constexpr size_t StepCost(size_t visible, size_t hidden) {
  constexpr size_t kCostOfDraw = 64;
  return visible * hidden + kCostOfDraw * (visible + hidden + 32);
}
inline size_t StepCost(const Rbm& rbm) { return StepCost(rbm.visible.size(), rbm.hidden.size()); }

// Runs `steps` block-Gibbs steps, h ~ p(h|v) then v ~ p(v|h), from `start`, which may be `visible`
// itself. `probabilities`, if given, receives p(v|h) of the last step.
void RunGibbs(const Rbm& rbm, RowsView start, size_t steps, ChainStreams streams, BitsView visible,
              MatrixView probabilities = {}, const Execution& execution = {});

}  // namespace rbm
