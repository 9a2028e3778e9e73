#pragma once

// log p(row) = -free energy - log Z, for every kind of model that is a distribution.

#include "core/evaluate/partition.h"
#include "core/model/model.h"

namespace rbm {

// With the holes summed out, and any draws keyed as for Marginals.
std::vector<double> FreeEnergies(const Model& model, RowsView rows, std::optional<RandomKey> key,
                                 size_t first_row, const Execution& execution = {});

// Whether those of whole rows are upper bounds, and so the likelihoods lower bounds: always for a
// DBM, and on average for a DBN and for a bm with many hidden units.
bool GivesBounds(const Model& model);

bool CanEnumerate(const Model& model);
LogPartition EnumeratePartition(const Model& model, const Execution& execution = {});
// `rows` are whole states that the model describes. `means` stand in if it does not know its
// data's.
LogPartition EstimatePartition(const Model& model, RowsView rows, std::span<const float> means,
                               RandomKey key, const Execution& execution = {});

}  // namespace rbm
