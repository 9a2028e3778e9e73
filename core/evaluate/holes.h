#pragma once

#include "core/layers/rbm.h"
#include "core/sample/mixture.h"

namespace rbm {

// The model of one row's missing variables, given its others. It is an RBM with only those visible
// units, whose hidden biases take in the known values. So its chains cost what the holes do.
struct Holes {
  // `missing` are the variables of `whole` that have a hole in `row`. `whole_base` is as in
  // TemperedRbm.
  Holes(const Rbm& whole, const Layer& whole_base, std::span<const float> row,
        std::span<const Group> missing);

  // The clusters over these units, with the shares that the row's other values give them.
  Mixture Given(const Mixture& clusters, const Components& components) const;

  // For each of its visible units, the unit of the whole model, and its value in the row. That is
  // NaN, unless it is known to be off within a one-hot variable.
  std::vector<size_t> units;
  std::vector<float> known;
  // The row with NaN at all those units.
  std::vector<float> others;
  // What the other values add to the free energy by themselves.
  double energy_of_others = 0;
  Rbm rbm;
  Layer base;
  // Those of `rbm`.
  std::vector<Group> variables;
};

}  // namespace rbm
