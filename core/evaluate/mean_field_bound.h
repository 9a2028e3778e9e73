#pragma once

// Independent units q prove that log Z is at least their entropy less their mean energy. Fitted to
// one mode, they show that it exists and weighs at least so much, whatever annealing has found.

#include <cmath>

#include "core/sample/single_site.h"

namespace rbm {

struct LogPartitionBound {
  double value = -INFINITY;
  // The visible means of the units that prove it.
  std::vector<float> means{};
};

// The best of the bounds from the modes that `rows`, whole states of the visible layer, lie in. It
// is at least minus the free energy of each discrete row.
LogPartitionBound MeanFieldBound(const Rbm& rbm, RowsView rows, const Execution& execution = {});
// The rows have values for the first units.
LogPartitionBound MeanFieldBound(const Sites& sites, RowsView rows,
                                 const Execution& execution = {});

// States from all units off to all on, from which to look for modes that no row shows.
States ProbingStates(const Layer& layer);

}  // namespace rbm
