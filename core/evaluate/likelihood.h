#pragma once

// log p(row) = -free energy - log Z, for every kind of model that is a distribution.

#include "core/evaluate/mean_field_bound.h"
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

// What the modes around some whole states of the visible layer prove of log Z.
LogPartitionBound BoundPartition(const Model& model, RowsView rows,
                                 const Execution& execution = {});

// Whether an estimate of log Z is below a proven bound, by more than its noise.
constexpr bool Refutes(double bound, double estimate) { return bound > estimate + 0.05; }

// For when a bound has refuted an estimate, which has then missed a mode: anneals from that mode.
// `other_modes` is the most that the refuted estimate allowed.
LogPartition EstimateFromMode(const Model& model, const LogPartitionBound& bound,
                              double other_modes, RandomKey key, const Execution& execution = {});

}  // namespace rbm
