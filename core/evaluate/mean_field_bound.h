#pragma once

// Independent units q prove that log Z is at least their entropy less their mean energy. Fitted to
// one mode, they show that it exists and weighs at least so much, whatever annealing has found.

#include <cmath>

#include "core/layers/rbm.h"

namespace rbm {

struct LogPartitionBound {
  double value = -INFINITY;
  // The visible means of the units that prove it.
  std::vector<float> means{};

  void Raise(double other, std::span<const float> its_means) {
    if (other > value) *this = {other, {its_means.begin(), its_means.end()}};
  }
};

// The best of the bounds from the modes that `rows`, whole states of the visible layer, lie in. It
// is at least minus the free energy of each discrete row.
LogPartitionBound MeanFieldBound(const Rbm& rbm, RowsView rows, const Execution& execution = {});

// Of independent units with this field and these means: their entropy less their own mean energy.
double EntropyLessOwnEnergy(const Layer& layer, std::span<const float> field,
                            std::span<const float> means);

// Where annealing starts in the mode that has proved a bound.
struct ModeStart {
  ModeStart(const Layer& visible, const LogPartitionBound& mode, RandomKey key);

  // The mode's, kept off 0 and 1 so that every state stays possible.
  std::vector<float> means;
  // Independent units with those means, and draws of them.
  Layer base;
  States states;
};

// States from all units off to all on, from which to look for modes that no row shows.
States ProbingStates(const Layer& layer);

}  // namespace rbm
