#include "core/evaluate/exact.h"

#include <numeric>

#include "core/evaluate/log_sum.h"

namespace rbm {

bool CanEnumerate(const Rbm& rbm) {
  return std::min(rbm.visible.size(), rbm.hidden.size()) <= kMaxEnumeratedUnits;
}

double ExactLogPartition(const Rbm& rbm, const Execution& execution) {
  if (!CanEnumerate(rbm)) {
    Reject("an exact sum needs a layer of at most {} units", kMaxEnumeratedUnits);
  }
  const Side side = rbm.visible.size() < rbm.hidden.size() ? Side::kVisible : Side::kHidden;
  const size_t units = rbm.layer(side).size();
  const size_t states = size_t{1} << units;
  const size_t block_rows = std::min<size_t>(states, 1024);
  std::vector<double> block_sums(states / block_rows);
  execution.ParallelFor(block_sums.size(), states * 1024, [&](size_t block) {
    std::vector<uint64_t> words(block_rows);
    std::iota(words.begin(), words.end(), block * block_rows);
    std::vector<double> terms =
        FreeEnergy(rbm, side, ConstBitsView{words.data(), block_rows, units}, execution);
    for (double& term : terms) term = -term;
    block_sums[block] = LogSumExp(terms);
  });
  return LogSumExp(block_sums);
}

}  // namespace rbm
