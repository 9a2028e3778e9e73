#include "core/kinds/gibbs_density.h"

#include "core/evaluate/exact.h"

namespace rbm {

double GibbsDensity::ExactLogPartition(const Execution& execution) const {
  return rbm::ExactLogPartition(*Undirected({}).rbm, execution);
}

LogPartition GibbsDensity::Anneal(RowsView rows, std::span<const float> means, RandomKey key,
                                  const Execution& execution) const {
  const UndirectedPart part = Undirected(means);
  const States starts =
      part.lift(SpreadRows(rows, std::min(rows.rows(), RowsToAnnealFrom(part.base))).view(), {key},
                execution);
  return EstimatePartitionOfAllModes(part.path(), starts.view(), key, execution);
}

LogPartitionBound GibbsDensity::Bound(RowsView rows, const Execution& execution) const {
  const UndirectedPart part = Undirected({});
  return MeanFieldBound(*part.rbm, part.lift(rows, {}, execution).view(), execution);
}

LogPartition GibbsDensity::AnnealFrom(const LogPartitionBound& mode, RandomKey key,
                                      const Execution& execution) const {
  const UndirectedPart part = Undirected({});
  const ModeStart start(part.rbm->visible, mode, key);
  return EstimatePartition({*part.rbm, start.base}, start.states.view(), key, execution);
}

}  // namespace rbm
