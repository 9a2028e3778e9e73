#pragma once

#include "core/layers/rbm.h"
#include "core/sample/mixture.h"

namespace rbm {

// Clusters for an RBM that has come without those of its training rows, from chains that are
// dropped into it from all sides. If the `means` of those rows are known, the shares are those that
// come closest to them, and otherwise the model's own weights. The result is empty if the model is
// too large to search within seconds, or if its weights are too uncertain to be of use.
Mixture SearchForModes(const Rbm& rbm, std::span<const float> means,
                       const Execution& execution = {});

}  // namespace rbm
