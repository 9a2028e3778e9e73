#include "server/store/registry.h"

#include <fcntl.h>

#include "core/io/checksum.h"
#include "core/io/file.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/model_folder.h"
#include "server/store/model_memory.h"
#include "server/store/record_file.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLoadedVersions = 4;

}  // namespace

bool Registry::Holds(const store::Manifest& manifest, const Snapshot& snapshot) {
  return manifest.incarnation() == snapshot.incarnation &&
         FindVersion(manifest, snapshot.number) != nullptr;
}

void Registry::FailUnknown(const std::string& name) {
  CheckName("model", name);
  Fail(ErrorKind::kNotFound, "there is no model {}; `rbm list` shows those that exist", name);
}

Registry::Registry(fs::path folder, Budget& memory, bool read_only)
    : folder_(std::move(folder)), memory_(memory), read_only_(read_only) {
  memory.set_cache(
      {.free_some = [this] { return UnloadOne(Clock::time_point::max()); },
       .freeable = [this] { return LoadedBytes([this](const Loaded& l) { return MayUnload(l); }); },
       .preloaded =
           [this] {
             return LoadedBytes([this](const Loaded& l) { return IsKept(*l.snapshot); });
           }});
  if (read_only) {
    StartFollowing();
    return;
  }
  MakeFolder(folder_);
  // A server that was killed may have left changes that are not durable yet.
  SyncFolder(folder_);
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    if (IsDraft(path)) Discard(path);
    if (IsName(path.filename().native())) Open(path.filename());
  }
}

void Registry::Open(const std::string& name) {
  Entry entry;
  try {
    auto manifest = std::make_shared<store::Manifest>(ModelFolder(folder_ / name).Recover());
    TakeReceipts(*manifest);
    // Their readers may be waiting for the server to come back.
    for (const int64_t number : manifest->overdue())
      entry.leases.Note(number, ReadLeases::kLong, nullptr, Clock::now());
    entry.manifest = std::move(manifest);
  } catch (const Error& error) {
    entry.damage = error.what();
    Log(Level::kError, fmt::format("the model {} is not served: {}", name, entry.damage),
        {{"model", name}});
  }
  const std::lock_guard lock(mutex_);
  entries_[name] = std::move(entry);
}

const Registry::Entry& Registry::EntryOf(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) FailUnknown(name);
  if (!found->second.manifest) throw Error(ErrorKind::kDataLoss, found->second.damage);
  return found->second;
}

std::shared_ptr<const store::Manifest> Registry::Manifest(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return EntryOf(name).manifest;
}

void Registry::Remember(std::shared_ptr<const Snapshot> snapshot) {
  std::list<Loaded>& loaded = entries_.at(snapshot->name).loaded;
  loaded.remove_if([&](const Loaded& old) { return old.snapshot->number == snapshot->number; });
  loaded.push_front({std::move(snapshot)});
  if (loaded.size() <= kLoadedVersions) return;
  const auto last = std::find_if(loaded.rbegin(), loaded.rend(), [&](const Loaded& old) {
    return !IsKept(*old.snapshot) &&
           old.snapshot->number != entries_.at(old.snapshot->name).manifest->current();
  });
  if (last != loaded.rend()) loaded.erase(std::next(last).base());
}

std::shared_ptr<const Snapshot> Registry::FindLoaded(const Reference& reference) {
  const int64_t number = Resolve(*EntryOf(reference.name).manifest, reference).number();
  std::list<Loaded>& loaded = entries_.at(reference.name).loaded;
  const auto found =
      std::ranges::find(loaded, number, [](const Loaded& known) { return known.snapshot->number; });
  if (found == loaded.end()) return nullptr;
  found->used = Clock::now();
  loaded.splice(loaded.begin(), loaded, found);
  return found->snapshot;
}

std::shared_ptr<const Snapshot> Registry::Load(const std::string& name,
                                               const store::Manifest& manifest,
                                               int64_t number) const {
  const fs::path path = folder_ / name / VersionFile(number);
  auto snapshot = std::make_shared<Snapshot>(
      Snapshot{{}, name, manifest.incarnation(), number, Budget::Share(memory_)});
  const auto parse = [&](std::string_view bytes) {
    snapshot->memory.Add(MemoryToParseModel(bytes), "the model");
    if (Checksum(bytes) != manifest.checksums().at(number))
      Reject("the file is damaged, as its checksum shows; restore it from a backup");
    static_cast<ModelFile&>(*snapshot) = ParseModel(bytes);
  };
  try {
    if (read_only_) {
      // A mapped file that a network volume takes away would end the process.
      const File file(path, O_RDONLY);
      snapshot->memory.Add(file.Size(), "the model's file");
      parse(file.ReadAll());
    } else {
      parse(MappedFile(path).bytes());
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kResourceExhausted || error.kind() == ErrorKind::kBusy) throw;
    if (ModelFolder(folder_ / name).HasTombstone(number))
      Fail(ErrorKind::kNotFound, "the model {} has no version {} any more", name, number);
    Fail(ErrorKind::kDataLoss, "cannot load {}: {}", path.string(), error.what());
  }
  // The file's size says little of a very narrow model, whose rows are padded.
  const size_t held = MemoryToHold(*snapshot);
  snapshot->memory.ShrinkTo(held);
  snapshot->memory.Add(held - snapshot->memory.bytes(), "the model");
  return snapshot;
}

std::shared_ptr<const Snapshot> Registry::PinIfLoaded(const Reference& reference) try {
  const std::lock_guard lock(mutex_);
  auto snapshot = FindLoaded(reference);
  if (snapshot) Lease(snapshot, reference.pinned());
  return snapshot;
} catch (const Error&) {
  if (!read_only_) throw;
  return nullptr;
}

// The writer, or another replica, may have told the caller of a version a moment ago.
std::shared_ptr<const Snapshot> Registry::Pin(const Reference& reference) {
  if (auto snapshot = PinIfLoaded(reference)) return snapshot;
  for (int attempts_left = read_only_ ? 2 : 0;; --attempts_left) {
    try {
      auto snapshot = PinKnown(reference);
      const std::lock_guard lock(mutex_);
      Lease(snapshot, reference.pinned());
      return snapshot;
    } catch (const Error& error) {
      if (attempts_left == 0 ||
          (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kDataLoss))
        throw;
    }
    CatchUp(reference.name);
  }
}

// The file is read without `mutex_`. If the version was deleted meanwhile, whatever came of that is
// void and the reference is resolved again.
std::shared_ptr<const Snapshot> Registry::PinKnown(const Reference& reference) {
  // Calls that arrive together share one copy.
  const NameLocks::Guard loading(loaders_, reference.name, WhileVolumeAnswers());
  std::unique_lock lock(mutex_);
  while (true) {
    if (auto snapshot = FindLoaded(reference)) return snapshot;
    const auto manifest = EntryOf(reference.name).manifest;
    const int64_t number = Resolve(*manifest, reference).number();
    std::shared_ptr<const Snapshot> snapshot;
    std::optional<Error> failure;
    lock.unlock();
    try {
      RequireVolume();
      snapshot = Load(reference.name, *manifest, number);
    } catch (const Error& error) {
      failure = error;
    }
    lock.lock();
    const store::Manifest& now = *EntryOf(reference.name).manifest;
    if (now.incarnation() != manifest->incarnation() || FindVersion(now, number) == nullptr)
      continue;
    if (failure) {
      entries_.at(reference.name).has_damaged_version |=
          !read_only_ && failure->kind() == ErrorKind::kDataLoss;
      throw Error(*failure);
    }
    Remember(snapshot);
    return snapshot;
  }
}

void Registry::KeepLoaded(const Reference& reference) {
  Pin(reference);
  const std::lock_guard lock(mutex_);
  kept_.push_back(reference);
}

bool Registry::IsKept(const Snapshot& snapshot) const {
  return std::ranges::any_of(kept_, [&](const Reference& kept) {
    if (kept.name != snapshot.name) return false;
    const v1::Version* version = FindVersion(*entries_.at(kept.name).manifest, kept);
    return version != nullptr && version->number() == snapshot.number;
  });
}

bool Registry::MayUnload(const Loaded& loaded) const {
  return loaded.snapshot.use_count() == 1 && !IsKept(*loaded.snapshot);
}

size_t Registry::LoadedBytes(const std::function<bool(const Loaded&)>& counts) const {
  const std::lock_guard lock(mutex_);
  size_t bytes = 0;
  for (const auto& [name, entry] : entries_) {
    for (const Loaded& loaded : entry.loaded)
      bytes += counts(loaded) ? loaded.snapshot->memory.bytes() : 0;
  }
  return bytes;
}

bool Registry::UnloadOne(Clock::time_point cutoff) {
  // It could not be loaded again.
  if (read_only_ && !IsUpToDate()) return false;
  // Declared before the lock, so that it is freed after.
  std::list<Loaded> unloaded;
  const std::lock_guard lock(mutex_);
  std::list<Loaded>* owner = nullptr;
  std::list<Loaded>::iterator oldest;
  for (auto& [name, entry] : entries_) {
    for (auto at = entry.loaded.begin(); at != entry.loaded.end(); ++at) {
      if (at->used >= cutoff || !MayUnload(*at)) continue;
      cutoff = at->used;
      owner = &entry.loaded;
      oldest = at;
    }
  }
  if (owner != nullptr) unloaded.splice(unloaded.begin(), *owner, oldest);
  return owner != nullptr;
}

void Registry::UnloadIdle(std::chrono::duration<double> idle) {
  const Clock::time_point cutoff = Clock::now() - std::chrono::duration_cast<Clock::duration>(idle);
  while (UnloadOne(cutoff)) {
  }
}

Registry::Census Registry::Count() const {
  const std::lock_guard lock(mutex_);
  Census census{.models = entries_.size()};
  for (const auto& [name, entry] : entries_) {
    census.damaged += !entry.manifest || entry.has_damaged_version ? 1 : 0;
    census.loaded += entry.loaded.size();
  }
  return census;
}

std::optional<v1::Version> Registry::VersionOf(const Snapshot& snapshot) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(snapshot.name);
  if (found == entries_.end() || !found->second.manifest ||
      !Holds(*found->second.manifest, snapshot))
    return std::nullopt;
  return *FindVersion(*found->second.manifest, snapshot.number);
}

std::vector<v1::Model> Registry::List(const std::string& after, size_t count) const {
  const std::lock_guard lock(mutex_);
  std::vector<v1::Model> models;
  for (auto at = entries_.upper_bound(after); at != entries_.end() && models.size() < count; ++at) {
    const auto& [name, entry] = *at;
    models.push_back(entry.manifest ? Describe(name, *entry.manifest) : v1::Model());
    models.back().set_name(name);
  }
  return models;
}

}  // namespace rbm::server
