#pragma once

// Measures of fit that need no log Z. Each is a sum over the rows.

#include "core/model/rbm.h"

namespace rbm {

// The sum over all visible units of log p(unit | the others).
double PseudoLogLikelihood(const Rbm& rbm, ConstBitsView rows, const Execution& execution = {});

// The squared difference between each cell and its reconstruction.
double SquaredReconstructionError(const Rbm& rbm, RowsView rows, const Execution& execution = {});

}  // namespace rbm
