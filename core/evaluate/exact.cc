#include "core/evaluate/exact.h"

#include "core/base/log_sum.h"

namespace rbm {

double CountStates(std::span<const Group> variables) {
  double states = 1;
  for (const Group& variable : variables)
    states *= variable.discrete() ? variable.levels() : INFINITY;
  return states;
}

double StatesToEnumerate(const Rbm& rbm) {
  return std::min(CountStates(rbm.visible.Variables()), CountStates(rbm.hidden.Variables()));
}

double ExactLogPartition(const Rbm& rbm, const Execution& execution) {
  if (!CanEnumerate(rbm))
    Reject("an exact sum needs a layer of at most 25 binary units, or as few states");
  const auto states = static_cast<size_t>(StatesToEnumerate(rbm));
  const Side side = CountStates(rbm.hidden.Variables()) == states ? Side::kHidden : Side::kVisible;
  const Layer& layer = rbm.layer(side);
  const std::vector<Group> variables = layer.Variables();
  constexpr size_t kBlockRows = 1024;
  std::vector<double> block_sums(CeilDiv(states, kBlockRows));
  execution.ParallelFor(block_sums.size(), states * 1024, [&](size_t block) {
    const size_t first = block * kBlockRows;
    BitMatrix rows(std::min(kBlockRows, states - first), layer.size());
    for (size_t r = 0; r < rows.rows(); ++r) {
      if (layer.binary()) {
        rows.view().row(r)[0] = first + r;
      } else {
        ForEachUnitOn(variables, first + r, [&](size_t unit) { rows.view().Set(r, unit); });
      }
    }
    std::vector<double> terms = FreeEnergy(rbm, side, rows.view(), execution);
    for (double& term : terms) term = -term;
    block_sums[block] = LogSumExp(terms);
  });
  return LogSumExp(block_sums);
}

}  // namespace rbm
