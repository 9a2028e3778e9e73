#pragma once

#include <vector>

#include "core/model/columns.h"
#include "core/model/rbm.h"

namespace rbm {

// An RBM, and what it knows of its data.
struct Model {
  Rbm rbm;
  Columns columns{};
  // The training rows' means, strictly between 0 and 1. Empty if they are not known.
  std::vector<float> base_rates{};

  bool operator==(const Model&) const = default;
};

}  // namespace rbm
