#pragma once

#include "core/evaluate/missing.h"
#include "core/kinds/conv/conv_rbm.h"

namespace rbm {

// As for an RBM, with the pooled units as the hidden ones. Holes that have few joint states are
// summed exactly, and others by chains that are annealed from `base`.
void Marginalize(const ConvRbm& rbm, const Layer& base, RowsView rows, const Marginals& outputs,
                 const Execution& execution);

// Fills the rows' holes with draws from one short chain each.
void DrawHoles(const ConvRbm& rbm, const Layer& base, MatrixView rows, RandomKey key,
               const Execution& execution);

}  // namespace rbm
