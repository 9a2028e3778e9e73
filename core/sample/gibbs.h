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

// Runs `steps` block-Gibbs steps, h ~ p(h|v) then v ~ p(v|h), from `start`, which may be `visible`
// itself. `probabilities`, if given, receives p(v|h) of the last step.
void RunGibbs(const Rbm& rbm, RowsView start, size_t steps, ChainStreams streams, BitsView visible,
              MatrixView probabilities = {}, const Execution& execution = {});

}  // namespace rbm
