#pragma once

#include "core/layers/rbm.h"

namespace rbm {

// As many as 25 binary units have.
inline constexpr double kMaxEnumeratedStates = 1 << 25;

// The number of joint states of some variables. Infinite if one is continuous.
double CountStates(std::span<const Group> variables);

// Calls `visit(unit)` for each unit that is on in the joint state with this number.
template <typename Visit>
void ForEachUnitOn(std::span<const Group> variables, size_t state, Visit visit) {
  for (const Group& variable : variables) {
    if (const size_t unit = variable.UnitAt(state % variable.levels()); unit != SIZE_MAX)
      visit(unit);
    state /= variable.levels();
  }
}

// Of the layer that has fewer.
double StatesToEnumerate(const Rbm& rbm);
inline bool CanEnumerate(const Rbm& rbm) { return StatesToEnumerate(rbm) <= kMaxEnumeratedStates; }

// log Z, as a sum over every state of that layer. Requires CanEnumerate().
double ExactLogPartition(const Rbm& rbm, const Execution& execution = {});

}  // namespace rbm
