#include "server/learning/partitions.h"

#include "core/train/row_set.h"
#include "server/convert/messages.h"
#include "server/ops/log.h"

namespace rbm::server {
namespace {

std::string ReferenceTo(const Snapshot& snapshot) {
  return fmt::format("{}@{}", snapshot.name, snapshot.number);
}

bool Exists(const v1::LogPartition& partition) {
  return partition.method() != v1::METHOD_UNSPECIFIED;
}

// A stored estimate that does not say is taken at its word.
size_t RowsBehind(const v1::LogPartition& partition) {
  return partition.rows() == 0 ? Evidence::kEnoughRows : partition.rows();
}

// Annealing again for every few more rows would cost too much.
bool KnowsMore(const Evidence& evidence, const v1::LogPartition& kept) {
  return evidence.different_rows > RowsBehind(kept) &&
         evidence.different_rows >= std::min(4 * RowsBehind(kept), Evidence::kEnoughRows);
}

// Forward AIS can miss mass but hardly invent it, so of two estimates that disagree, the higher is
// the better one.
bool Replaces(const v1::LogPartition& fresh, const v1::LogPartition& kept) {
  if (!Exists(kept) || Refutes(fresh.value(), kept.high())) return true;
  if (RowsBehind(fresh) < RowsBehind(kept) || Refutes(kept.low(), fresh.high())) return false;
  if (kept.reliable()) return !fresh.reliable() && RowsBehind(fresh) > RowsBehind(kept);
  return fresh.high() - fresh.low() < kept.high() - kept.low();
}

// With the modes that the rows show, and those that a search finds.
v1::LogPartition Mended(const Model& model, const v1::LogPartition& estimate,
                        const Evidence& evidence, const Execution& execution) {
  const LogPartitionBound probed =
      BoundPartition(model, ProbingStates(model.visible()).view(), execution);
  const LogPartitionBound& bound = probed.value > evidence.bound.value ? probed : evidence.bound;
  if (!Refutes(bound.value, estimate.value())) return estimate;
  v1::LogPartition mended = ToMessage(
      EstimateFromMode(model, bound, estimate.high(), RandomKey(estimate.seed()), execution),
      estimate.seed());
  mended.set_rows(estimate.rows());
  return mended;
}

v1::LogPartition Anneal(const Model& model, const Evidence& evidence, uint64_t seed,
                        const Execution& execution) {
  const States rows = evidence.starts();
  v1::LogPartition estimate =
      ToMessage(EstimatePartition(model, rows.view(), RowSet(rows.view(), model.visible()).Means(),
                                  RandomKey(seed), execution),
                seed);
  estimate.set_rows(evidence.different_rows);
  return Mended(model, estimate, evidence, execution);
}

}  // namespace

v1::LogPartition Partitions::Get(const Snapshot& snapshot,
                                 const std::function<Evidence()>& evidence, v1::Method method,
                                 std::optional<uint64_t> seed, const Execution& execution) {
  if (!v1::Method_IsValid(method)) Reject("the method is not known");
  const bool enumerable = CanEnumerate(snapshot.model);
  if (method == v1::METHOD_EXACT || (enumerable && method != v1::METHOD_AIS))
    return Sum(snapshot, seed, execution);
  if (!enumerable && !seed) return Estimate(snapshot, evidence(), execution);

  v1::LogPartition fresh =
      Anneal(snapshot.model, evidence(), seed ? *seed : SeedFor(snapshot), execution);
  if (enumerable) return fresh;
  const NameLocks::Guard guard(working_, ReferenceTo(snapshot), execution);
  const v1::LogPartition kept = Find(snapshot).partition;
  if (Replaces(fresh, kept)) return Keep(snapshot, fresh);
  if (Refutes(kept.low(), fresh.high())) fresh.set_reliable(false);
  return fresh;
}

v1::LogPartition Partitions::Sum(const Snapshot& snapshot, std::optional<uint64_t> seed,
                                 const Execution& execution) {
  const NameLocks::Guard guard(working_, ReferenceTo(snapshot), execution);
  v1::LogPartition sum = Find(snapshot).partition;
  if (sum.method() != v1::METHOD_EXACT)
    sum =
        ToMessage(EnumeratePartition(snapshot.model, execution), seed.value_or(SeedFor(snapshot)));
  Keep(snapshot, sum);
  if (seed) sum.set_seed(*seed);
  return sum;
}

v1::LogPartition Partitions::Estimate(const Snapshot& snapshot, const Evidence& evidence,
                                      const Execution& execution) {
  const NameLocks::Guard guard(working_, ReferenceTo(snapshot), execution);
  auto [kept, stored, probed] = Find(snapshot);
  if (Exists(kept) && (!probed || Refutes(evidence.bound.value, kept.value())))
    kept = Mended(snapshot.model, kept, evidence, execution);
  if (!Exists(kept) || KnowsMore(evidence, kept)) {
    const v1::LogPartition fresh = Anneal(snapshot.model, evidence, SeedFor(snapshot), execution);
    if (Replaces(fresh, kept)) kept = fresh;
    kept.set_rows(fresh.rows());
  }
  return Keep(snapshot, kept);
}

// Replicas cannot share an estimate, but can all make the same one.
uint64_t Partitions::SeedFor(const Snapshot& snapshot) const {
  return registry_.read_only() ? RandomKey(snapshot.incarnation).With(snapshot.number).bits() >> 11
                               : FreshSeed();
}

Partitions::Known Partitions::Find(const Snapshot& snapshot) {
  const v1::LogPartition stored =
      registry_.VersionOf(snapshot).value_or(v1::Version()).log_partition();
  const Known by_manifest{stored, stored.SerializeAsString()};
  const std::lock_guard lock(mutex_);
  const auto found = known_.find({snapshot.incarnation, snapshot.number});
  return found != known_.end() && found->second.stored == by_manifest.stored ? found->second
                                                                             : by_manifest;
}

v1::LogPartition Partitions::Keep(const Snapshot& snapshot, const v1::LogPartition& partition) {
  Known known{partition, Find(snapshot).stored, true};
  const std::string bytes = partition.SerializeAsString();
  if (bytes != known.stored && !registry_.read_only() && Store(snapshot, partition))
    known.stored = bytes;
  constexpr size_t kMostKnown = 10'000;
  const std::lock_guard lock(mutex_);
  if (known_.size() == kMostKnown) known_.clear();
  known_[{snapshot.incarnation, snapshot.number}] = std::move(known);
  return partition;
}

// A query does not wait for training, and a full disk is no reason to withhold its answer. If the
// manifest cannot be written now, the next call tries again.
bool Partitions::Store(const Snapshot& snapshot, const v1::LogPartition& partition) {
  try {
    Registry::Editor editor(registry_, snapshot.name, Execution(nullptr, [] { return true; }));
    if (!registry_.VersionOf(snapshot)) return false;
    store::Manifest manifest = editor.Manifest();
    *Resolve(manifest, Reference(ReferenceTo(snapshot))).mutable_log_partition() = partition;
    editor.Commit(std::move(manifest));
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) {
      Log(Level::kWarning,
          fmt::format("cannot keep log Z of {}: {}", ReferenceTo(snapshot), error.what()));
    }
    return false;
  }
}

}  // namespace rbm::server
