#pragma once

// Sums over the states of an unrestricted Boltzmann machine: exact where they are few, and
// otherwise from single-site chains.

#include "core/evaluate/ais.h"
#include "core/evaluate/mean_field_bound.h"
#include "core/evaluate/missing.h"
#include "core/kinds/bm/single_site.h"

namespace rbm {

// The most joint states of a row's hidden and missing variables that are summed exactly.
inline constexpr double kMostSiteStates = 1 << 12;

// As for an RBM. The rows have values for the first units, and the other units are missing too.
// `expectations` and `draws` have a column for every unit, and `hidden_means` is not used.
void Marginalize(const Sites& sites, RowsView rows, const Marginals& outputs,
                 const Execution& execution = {});

double ExactLogPartition(const Sites& sites, const Execution& execution = {});

// `start` has values for the first units.
std::array<AisRun, 2> TwoWayAis(const Sites& sites, RowsView start, size_t steps,
                                const Schedule& schedule, RandomKey key,
                                const Execution& execution = {});

// As for an RBM. The rows have values for the first units.
LogPartitionBound MeanFieldBound(const Sites& sites, RowsView rows, const Execution& execution);

}  // namespace rbm
