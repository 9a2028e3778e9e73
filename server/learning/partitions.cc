#include "server/learning/partitions.h"

#include "server/convert/messages.h"
#include "server/ops/log.h"

namespace rbm::server {
namespace {

std::string ReferenceTo(const Snapshot& snapshot) {
  return fmt::format("{}@{}", snapshot.name, snapshot.number);
}

}  // namespace

LogPartition Partitions::Get(const Snapshot& snapshot, const Query& query) {
  if (!v1::Method_IsValid(query.method)) Reject("the method is not known");
  if (query.given && query.given->exact()) return *query.given;
  const Model& model = snapshot.model;
  const bool enumerable = model.machine->RequireDensity("likelihood").CanEnumerate();
  const bool sums =
      query.method == v1::METHOD_EXACT || (enumerable && query.method != v1::METHOD_AIS);
  if (sums && !query.given) return Sum(snapshot, query);
  const Evidence evidence(model, query.rows, query.execution);
  if (query.given && !evidence.Refutes(*query.given)) return *query.given;
  if (sums) return Sum(snapshot, query);
  if (!enumerable && !query.seed) return Estimate(snapshot, evidence, query);

  LogPartition fresh = AnnealLogPartition(model, evidence, query.seed.value_or(SeedFor(snapshot)),
                                          query.reserve_memory, query.execution);
  if (enumerable) return fresh;
  const NameLocks::Guard guard(working_, ReferenceTo(snapshot), query.execution);
  const std::optional<LogPartition> kept = Find(snapshot).partition;
  if (!kept || Replaces(fresh, *kept)) return Keep(snapshot, fresh);
  fresh.reliable &= !IsClearlyBelow(fresh, *kept);
  return fresh;
}

LogPartition Partitions::Sum(const Snapshot& snapshot, const Query& query) {
  const NameLocks::Guard guard(working_, ReferenceTo(snapshot), query.execution);
  std::optional<LogPartition> sum = Find(snapshot).partition;
  if (!sum || !sum->exact())
    sum = SumLogPartition(snapshot.model, query.seed.value_or(SeedFor(snapshot)), query.execution);
  sum->seed = query.seed.value_or(Keep(snapshot, *sum).seed);
  return *sum;
}

LogPartition Partitions::Estimate(const Snapshot& snapshot, const Evidence& evidence,
                                  const Query& query) {
  const NameLocks::Guard guard(working_, ReferenceTo(snapshot), query.execution);
  auto [kept, stored, probed] = Find(snapshot);
  if (kept && (!probed || evidence.Refutes(*kept)))
    kept = WithMissedMode(snapshot.model, *kept, evidence, query.execution);
  if (!kept || evidence.KnowsMoreThan(*kept)) {
    const LogPartition fresh = AnnealLogPartition(snapshot.model, evidence, SeedFor(snapshot),
                                                  query.reserve_memory, query.execution);
    if (!kept || Replaces(fresh, *kept)) kept = fresh;
    kept->rows = fresh.rows;
  }
  return Keep(snapshot, *kept);
}

// Replicas cannot share an estimate, but can all make the same one.
uint64_t Partitions::SeedFor(const Snapshot& snapshot) const {
  return registry_.read_only() ? RandomKey(snapshot.incarnation).With(snapshot.number).bits() >> 11
                               : FreshSeed();
}

Partitions::Known Partitions::Find(const Snapshot& snapshot) {
  const v1::LogPartition stored =
      registry_.cache.VersionOf(snapshot).value_or(v1::Version()).log_partition();
  Known by_manifest{std::nullopt, stored.SerializeAsString()};
  if (stored.method() != v1::METHOD_UNSPECIFIED) by_manifest.partition = FromMessage(stored);
  const std::lock_guard lock(mutex_);
  const auto found = known_.find({snapshot.incarnation, snapshot.number});
  return found != known_.end() && found->second.stored == by_manifest.stored ? found->second
                                                                             : by_manifest;
}

LogPartition Partitions::Keep(const Snapshot& snapshot, const LogPartition& partition) {
  Known known{partition, Find(snapshot).stored, true};
  const std::string bytes = ToMessage(partition).SerializeAsString();
  if (bytes != known.stored && !registry_.read_only() && Store(snapshot, ToMessage(partition)))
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
    ModelWriter writer(registry_, snapshot.name, Execution(nullptr, [] { return true; }));
    if (!registry_.cache.VersionOf(snapshot)) return false;
    store::Manifest manifest = writer.Manifest();
    *Resolve(manifest, Reference(ReferenceTo(snapshot))).mutable_log_partition() = partition;
    writer.Commit(std::move(manifest));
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
