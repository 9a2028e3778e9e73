#pragma once

#include <vector>

#include "core/model/columns.h"
#include "core/model/rbm.h"

namespace rbm {

// An RBM, and what it knows of its data.
struct Model {
  Rbm rbm;
  Columns columns{};
  // The visible units' means in training, kept off 0 and 1. Empty if they are not known.
  std::vector<float> base_means{};
  // Evenly spaced quantiles of the training rows' free energy. Empty if they are not known.
  std::vector<float> energy_quantiles{};

  bool operator==(const Model&) const = default;
};

}  // namespace rbm
