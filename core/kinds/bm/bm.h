#pragma once

#include "core/layers/rbm.h"

namespace rbm {

inline constexpr size_t kMaxBmUnits = 1024;

// The unrestricted Boltzmann machine. With s the visible units and then the hidden ones,
// E(s) = -bias . s - s . couplings . s / 2.
struct Bm {
  Layer visible{};
  // May have no units.
  Layer hidden{};
  // Symmetric, and zero between the units of one variable.
  Matrix couplings{};

  Layer Units() const;
  bool operator==(const Bm&) const = default;
};

// Throws unless there can be such a machine.
void CheckBmShape(const Layer& visible, size_t hidden_units);
// Also throws unless the couplings are as above.
void CheckBm(const Bm& bm);

// The couplings that are always zero.
std::vector<WeightBlock> SelfCouplings(const Layer& units);

}  // namespace rbm
