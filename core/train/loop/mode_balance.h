#pragma once

#include "core/layers/rbm.h"
#include "core/sample/mixture.h"

namespace rbm {

// Chains that stay in their modes give no gradient for the modes' weights, which then drift, while
// each mode's shape is learned well. This measures the weights, and moves the visible biases by as
// little as brings them back. Features do not change. `rows` are the whole training states that the
// mixture was fitted to, and `chain_steps` is the work of one measurement, in Gibbs steps of one
// chain. Returns what wrong weights cost at the last measurement, in nats a row.
double BalanceModes(Rbm& rbm, const Mixture& mixture, RowsView rows, double chain_steps,
                    RandomKey key, const Execution& execution = {});

}  // namespace rbm
