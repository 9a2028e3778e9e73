#include "core/model/log_partition.h"

#include <set>

#include "core/base/log_sum.h"
#include "core/model/queries.h"
#include "core/train/data/row_set.h"

namespace rbm {
namespace {

// By more than an estimate's noise.
bool IsAbove(double value, double other) { return value > other + 0.05; }

// A stored estimate that does not say is taken at its word.
size_t RowsBehind(const LogPartition& estimate) {
  return estimate.rows == 0 ? Evidence::kEnoughRows : estimate.rows;
}

const Density& DensityOf(const Model& model) { return model.machine->RequireDensity("likelihood"); }

template <typename Indices>
States StatesAt(const Model& model, const RowSource& source, const Indices& indices,
                const Execution& execution) {
  Matrix picked(indices.size(), model.visible().size());
  for (size_t r = 0; const size_t index : indices)
    CopyRows(source.read(index, 1), picked.view().Slice(r++, 1));
  return Realize(model, picked.view(), RandomKey(0), execution);
}

// The given rows may be few, or all of one population.
States WithClusterDraws(const Model& model, States rows, RandomKey key) {
  const Mixture& clusters = model.machine->clusters();
  if (clusters.empty()) return rows;
  const States drawn = DrawFromMixture({model.visible(), clusters}, clusters.shares,
                                       RowsToAnnealFrom(model.visible()) / 2, key);
  States all = model.visible().MakeStates(rows.rows() + drawn.rows());
  CopyRows(rows.view(), all.view().Slice(0, rows.rows()));
  CopyRows(drawn.view(), all.view().Slice(rows.rows(), drawn.rows()));
  return all;
}

}  // namespace

// The bound comes from the most probable rows, so that none can get a chance above 1, and from an
// even spread of the others.
Evidence::Evidence(const Model& model, RowSource source, const Execution& execution)
    : rows(std::move(source)) {
  constexpr size_t kWitnessesOfEachSort = 8;
  std::set<std::pair<double, size_t>> most_probable;
  std::set<float> different;
  ForEachBlock(rows.rows, RowsPerBlock(model.Width()), [&](size_t first, size_t count) {
    const RowsView block = rows.read(first, count);
    holes = holes || HasHoles(block);
    for (const double energy : DensityOf(model).FreeEnergies(block, std::nullopt, 0, execution)) {
      if (different.size() < kEnoughRows) different.insert(std::round(energy * 1000));
      most_probable.emplace(energy, first++);
      if (most_probable.size() > kWitnessesOfEachSort) most_probable.erase(--most_probable.end());
    }
  });
  different_rows = different.size();
  std::set<size_t> witnesses;
  for (size_t count = 0; const auto& [energy, index] : most_probable)
    witnesses.insert({index, count++ * rows.rows / most_probable.size()});
  bound = DensityOf(model).Bound(StatesAt(model, rows, witnesses, execution).view(), execution);
}

bool Evidence::Refutes(const LogPartition& estimate) const {
  return IsAbove(bound.value, estimate.value);
}

bool Evidence::KnowsMoreThan(const LogPartition& estimate) const {
  return different_rows > RowsBehind(estimate) &&
         different_rows >= std::min(4 * RowsBehind(estimate), kEnoughRows);
}

LogPartition SumLogPartition(const Model& model, uint64_t seed, const Execution& execution) {
  const double value = DensityOf(model).ExactLogPartition(execution);
  return {.value = value, .low = value, .high = value, .reverse = value, .seed = seed};
}

LogPartition AnnealLogPartition(const Model& model, const Evidence& evidence, uint64_t seed,
                                const std::function<void(size_t)>& reserve_memory,
                                const Execution& execution) {
  constexpr size_t kChains = 256;
  const size_t units = model.visible().size();
  const size_t most_rows = evidence.holes ? 256 : 4096;
  std::vector<size_t> spread(std::min({evidence.rows.rows, most_rows, (size_t{1} << 25) / units}));
  for (size_t r = 0; r < spread.size(); ++r) spread[r] = r * evidence.rows.rows / spread.size();
  reserve_memory(sizeof(float) * (2 * spread.size() * units + 3 * kChains * model.Width() +
                                  4 * RowsToAnnealFrom(model.visible()) * model.Width() /
                                      (model.visible().discrete() ? 4 : 1)));
  const States rows =
      WithClusterDraws(model, StatesAt(model, evidence.rows, spread, execution), RandomKey(seed));
  LogPartition estimate = DensityOf(model).Anneal(
      rows.view(), RowSet(rows.view(), model.visible()).Means(), RandomKey(seed), execution);
  estimate.seed = seed;
  estimate.rows = evidence.different_rows;
  return WithMissedMode(model, estimate, evidence, execution);
}

LogPartition WithMissedMode(const Model& model, const LogPartition& estimate,
                            const Evidence& evidence, const Execution& execution) {
  LogPartitionBound bound =
      DensityOf(model).Bound(ProbingStates(model.visible()).view(), execution);
  bound.Raise(evidence.bound.value, evidence.bound.means);
  if (!IsAbove(bound.value, estimate.value)) return estimate;
  LogPartition found = DensityOf(model).AnnealFrom(bound, RandomKey(estimate.seed), execution);
  // These chains may have missed the modes of the first estimate in their turn.
  found.high = LogSumExp(std::array{std::max(found.high, bound.value), estimate.high});
  found.reliable &=
      !IsAbove(bound.value, found.value) && found.high - found.value <= kUnreliableGap;
  found.value = std::max(found.value, bound.value);
  found.seed = estimate.seed;
  found.rows = estimate.rows;
  return found;
}

bool IsClearlyBelow(const LogPartition& estimate, const LogPartition& other) {
  return IsAbove(other.low, estimate.high);
}

bool Replaces(const LogPartition& fresh, const LogPartition& kept) {
  if (IsAbove(fresh.value, kept.high)) return true;
  if (RowsBehind(fresh) < RowsBehind(kept) || IsClearlyBelow(fresh, kept)) return false;
  if (kept.reliable) return !fresh.reliable && RowsBehind(fresh) > RowsBehind(kept);
  return fresh.high - fresh.low < kept.high - kept.low;
}

}  // namespace rbm
