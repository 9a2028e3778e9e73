// How a registry keeps online versions for their readers, and prunes them afterwards.

#include <algorithm>

#include "server/store/registry.h"

namespace rbm::server {

void Registry::Lease(const std::shared_ptr<const Snapshot>& snapshot, bool named) {
  // Only the writer prunes, and a replica has no way to tell it of a read.
  if (read_only_) return;
  const auto found = entries_.find(snapshot->name);
  if (found == entries_.end()) return;
  found->second.leases.Note(snapshot->number, named ? ReadLeases::kLong : ReadLeases::kShort,
                            snapshot, Clock::now());
}

void Registry::ExpectMoreReads(const std::shared_ptr<const Snapshot>& snapshot) {
  const std::lock_guard lock(mutex_);
  Lease(snapshot, true);
}

std::set<int64_t> Registry::Held(const std::string& name, Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) return {};
  Entry& entry = found->second;
  const auto is_cached = [&](int64_t number) {
    return std::ranges::any_of(
        entry.loaded, [&](const Loaded& loaded) { return loaded.snapshot->number == number; });
  };
  std::set<int64_t> held = entry.leases.Held(is_cached, now);
  // The next start would fail without a version that the configuration names.
  for (const Reference& kept : kept_) {
    if (kept.name == name) held.insert(kept.number);
  }
  return held;
}

void Registry::PruneOverdue(Clock::time_point now) {
  std::map<std::string, std::shared_ptr<const store::Manifest>> with_overdue;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, entry] : entries_) {
      if (entry.manifest && !entry.manifest->overdue().empty()) with_overdue[name] = entry.manifest;
    }
  }
  const Execution without_waiting(nullptr, [] { return true; });
  for (const auto& [name, manifest] : with_overdue) {
    const std::set<int64_t> held = Held(name, now);
    if (std::ranges::all_of(manifest->overdue(), [&](int64_t n) { return held.contains(n); }))
      continue;
    try {
      Editor editor(*this, name, without_waiting);
      editor.Commit(editor.Manifest());
    } catch (const Error&) {
      // The model is busy or gone, or the disk is full. The next round tries again.
      continue;
    }
  }
}

}  // namespace rbm::server
