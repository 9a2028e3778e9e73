#pragma once

#include <span>
#include <vector>

#include "core/base/rows.h"

namespace rbm {

// A layer of binary units. It knows nothing of the other layer but the field that it receives:
// its own bias plus the weighted sum of the other's values.
struct Layer {
  std::vector<float> bias;

  size_t size() const { return bias.size(); }

  // The layer's own term of the energy, -bias . x, for one row.
  double Energy(RowsView values, size_t row) const;

  // The logarithm of the sum of exp(beta * field . x) over all states x.
  static double LogNormalizer(std::span<const float> field, float beta = 1);

  bool operator==(const Layer&) const = default;
};

// Independent units that are on at the given rates, each strictly between 0 and 1.
Layer LayerWithRates(std::span<const float> rates);

}  // namespace rbm
