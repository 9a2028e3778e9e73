#pragma once

#include "core/model/model.h"

namespace rbm {

// Writes the way from `visible`, the cells of the columns that give units, to `features` and to the
// labels' `probabilities`, as far as the model has those as a feed-forward pass. Throws if it has
// neither. docs/integrations.md says how categories are given.
void WriteGraph(const Model& model, Graph& graph);

}  // namespace rbm
