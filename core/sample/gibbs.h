#pragma once

#include "core/base/random.h"
#include "core/layers/rbm.h"

namespace rbm {

// The random streams of a batch of chains. Chain r draws as number `first_chain + r` of the run,
// so a run can be cut into batches anywhere.
struct ChainStreams {
  RandomKey key;
  size_t first_chain = 0;

  ChainStreams With(Purpose purpose) const { return {key.With(purpose), first_chain}; }

  // The outputs that draw `states` of the layer on `side` at the given step.
  Outputs Draw(Side side, size_t step, StatesView states) const {
    const Purpose purpose = side == Side::kVisible ? Purpose::kVisible : Purpose::kHidden;
    return {.states = states, .key = key.With(purpose).With(step), .first_row = first_chain};
  }
};

// The work of one Gibbs step of one chain, counted in additions of a weight. The lengths of runs
// are budgeted in this and not in seconds, so that a result does not depend on the processor. It is
// a convention: leave it alone when a kernel gets faster, unless runs are meant to get longer.
inline size_t StepCost(const Layer& visible, const Layer& hidden) {
  constexpr size_t kCostOfCall = 2048;
  // One of the two products is dense if a layer's values are not bits.
  const size_t for_weight = visible.discrete() && hidden.discrete() ? 1 : 2;
  return for_weight * visible.size() * hidden.size() + visible.DrawCost() + hidden.DrawCost() +
         kCostOfCall;
}
inline size_t StepCost(const Rbm& rbm) { return StepCost(rbm.visible, rbm.hidden); }

// Runs `steps` block-Gibbs steps, h ~ p(h|v) then v ~ p(v|h), from `start`, which may be `visible`
// itself. `means`, if given, receives the means of v at the last step.
void RunGibbs(const Rbm& rbm, RowsView start, size_t steps, ChainStreams streams,
              StatesView visible, MatrixView means = {}, const Execution& execution = {});

}  // namespace rbm
