#pragma once

#include "core/layers/rbm.h"

namespace rbm {

// Gibbs steps never take a chain into a narrow mode, so nothing tells training when such a mode has
// grown too heavy. This offers each chain the hidden state of one of `rows` instead of its own. It
// is an independence sampler whose proposal is the mixture of p(h|row), with the acceptance rule of
// Metropolis and Hastings, so it leaves the model's distribution as it is. Returns the share of the
// chains that were expected to jump. The work grows with the product of the chains and the rows.
double OfferJumps(const Rbm& rbm, RowsView rows, StatesView hidden, RandomKey key,
                  const Execution& execution = {});

}  // namespace rbm
