#include "server/learning/partitions.h"

#include "core/evaluate/likelihood.h"
#include "core/train/row_set.h"
#include "server/convert/messages.h"
#include "server/ops/log.h"

namespace rbm::server {
namespace {

LogPartition Anneal(const Model& model, const States& rows, RandomKey key,
                    const Execution& execution) {
  return EstimatePartition(model, rows.view(), RowSet(rows.view(), model.visible()).Means(), key,
                           execution);
}

// A kept value stays, so that scores do not move, unless it cannot be trusted.
bool Replaces(const v1::LogPartition& fresh, const v1::Version& version) {
  const v1::LogPartition& kept = version.log_partition();
  if (!version.has_log_partition()) return true;
  return !kept.reliable() && fresh.high() - fresh.low() < kept.high() - kept.low();
}

}  // namespace

v1::LogPartition Partitions::Get(const Snapshot& snapshot, const std::function<States()>& rows,
                                 v1::Method method, std::optional<uint64_t> seed,
                                 const Execution& execution) {
  if (!v1::Method_IsValid(method)) Reject("the method is not known");
  const v1::Method usual = CanEnumerate(snapshot.model) ? v1::METHOD_EXACT : v1::METHOD_AIS;
  if (method == v1::METHOD_UNSPECIFIED) method = usual;

  v1::LogPartition partition =
      registry_.VersionOf(snapshot).value_or(v1::Version()).log_partition();
  if (partition.method() == v1::METHOD_UNSPECIFIED) {
    const std::lock_guard lock(mutex_);
    if (const auto found = unstored_.find({snapshot.incarnation, snapshot.number});
        found != unstored_.end())
      partition = found->second;
  }
  if (partition.method() == method && (!seed || method == v1::METHOD_EXACT)) {
    if (seed) partition.set_seed(*seed);
    return partition;
  }
  // Replicas cannot share an estimate, but can all make the same one.
  const uint64_t used_seed =
      seed                    ? *seed
      : registry_.read_only() ? RandomKey(snapshot.incarnation).With(snapshot.number).bits() >> 11
                              : FreshSeed();
  partition = ToMessage(method == v1::METHOD_EXACT
                            ? EnumeratePartition(snapshot.model, execution)
                            : Anneal(snapshot.model, rows(), RandomKey(used_seed), execution),
                        used_seed);
  if (method == usual) Keep(snapshot, partition, execution);
  return partition;
}

void Partitions::Keep(const Snapshot& snapshot, const v1::LogPartition& partition,
                      const Execution& execution) {
  if (registry_.read_only()) {
    constexpr size_t kMostUnstored = 10'000;
    const std::lock_guard lock(mutex_);
    if (unstored_.size() == kMostUnstored) unstored_.clear();
    unstored_.try_emplace({snapshot.incarnation, snapshot.number}, partition);
    return;
  }
  Registry::Editor editor(registry_, snapshot.name, execution);
  const std::optional<v1::Version> version = registry_.VersionOf(snapshot);
  if (!version || !Replaces(partition, *version)) return;
  store::Manifest manifest = editor.Manifest();
  const Reference reference(fmt::format("{}@{}", snapshot.name, snapshot.number));
  *Resolve(manifest, reference).mutable_log_partition() = partition;
  try {
    editor.Commit(std::move(manifest));
  } catch (const Error& error) {
    // The answer is still right, and a full disk is no reason to withhold it.
    Log(Level::kWarning, fmt::format("cannot keep log Z of {}@{}: {}", snapshot.name,
                                     snapshot.number, error.what()));
  }
}

}  // namespace rbm::server
