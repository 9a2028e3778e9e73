#pragma once

#include "core/sample/mixture.h"

namespace rbm {

// A mean of fewer rows would tell too much about one of them.
inline constexpr size_t kFewestRowsInCluster = 10;

// How many rows of this layer FitMixture() can afford, and is content with.
size_t RowsToCluster(const Layer& layer);

// Clusters whole states of a layer, as k-means does, but by their likelihood under independent
// units. The clusters of `earlier` take part too, as if they were so many more rows. The result is
// empty if the rows are too few for one cluster.
Mixture FitMixture(const Layer& types, RowsView rows, RandomKey key,
                   const Execution& execution = {}, const Mixture& earlier = {},
                   double earlier_rows = 0);

}  // namespace rbm
