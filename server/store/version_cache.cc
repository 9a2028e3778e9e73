#include "server/store/version_cache.h"

#include <fcntl.h>

#include "core/base/checksum.h"
#include "core/base/file.h"
#include "server/store/layout.h"
#include "server/store/model_folder.h"
#include "server/store/model_memory.h"

namespace rbm::server {

bool Holds(const store::Manifest& manifest, const Snapshot& snapshot) {
  return manifest.incarnation() == snapshot.incarnation &&
         FindVersion(manifest, snapshot.number) != nullptr;
}

VersionCache::VersionCache(Catalogue& catalogue, Budget& memory)
    : catalogue_(catalogue), memory_(memory) {
  const auto bytes_if = [this](auto counts) {
    return [this, counts] {
      return Sum([&](const Loaded& loaded) {
        return counts(loaded) ? loaded.snapshot->memory.bytes() : 0;
      });
    };
  };
  memory.set_cache(
      {.free_some = [this] { return UnloadOne(Clock::time_point::max()); },
       .freeable = bytes_if([this](const Loaded& loaded) { return MayUnload(loaded); }),
       .preloaded = bytes_if([this](const Loaded& loaded) { return IsKept(*loaded.snapshot); })});
}

void VersionCache::Install(const std::string& name, Catalogue::Entry entry,
                           std::shared_ptr<const Snapshot> added) {
  const std::lock_guard lock(mutex_);
  models_[name].loaded.remove_if(
      [&](const Loaded& old) { return !entry.manifest || !Holds(*entry.manifest, *old.snapshot); });
  catalogue_.Set(name, std::move(entry));
  if (added) Remember(std::move(added));
}

void VersionCache::Remove(const std::string& name, const std::function<void()>& remove_files) {
  const std::lock_guard lock(mutex_);
  remove_files();
  catalogue_.Set(name, std::nullopt);
  models_.erase(name);
}

void VersionCache::Remember(std::shared_ptr<const Snapshot> snapshot) {
  constexpr size_t kLoadedVersions = 4;
  std::list<Loaded>& loaded = models_.at(snapshot->name).loaded;
  loaded.remove_if([&](const Loaded& old) { return old.snapshot->number == snapshot->number; });
  loaded.push_front({std::move(snapshot)});
  if (loaded.size() <= kLoadedVersions) return;
  const auto last = std::find_if(loaded.rbegin(), loaded.rend(), [&](const Loaded& old) {
    return !IsKept(*old.snapshot) &&
           old.snapshot->number != catalogue_.Manifest(old.snapshot->name)->current();
  });
  if (last != loaded.rend()) loaded.erase(std::next(last).base());
}

std::shared_ptr<const Snapshot> VersionCache::FindLoaded(const Reference& reference) {
  const int64_t number = Resolve(*catalogue_.Manifest(reference.name), reference).number();
  std::list<Loaded>& loaded = models_.at(reference.name).loaded;
  const auto found =
      std::ranges::find(loaded, number, [](const Loaded& known) { return known.snapshot->number; });
  if (found == loaded.end()) return nullptr;
  found->used = Clock::now();
  loaded.splice(loaded.begin(), loaded, found);
  return found->snapshot;
}

std::shared_ptr<const Snapshot> VersionCache::Load(const std::string& name,
                                                   const store::Manifest& manifest,
                                                   int64_t number) const {
  const std::filesystem::path path = catalogue_.folder() / name / VersionFile(number);
  auto snapshot = std::make_shared<Snapshot>(
      Snapshot{{}, name, manifest.incarnation(), number, Budget::Share(memory_)});
  const auto parse = [&](std::string_view bytes) {
    snapshot->memory.Add(MemoryToParseModel(bytes), "the model");
    if (Checksum(bytes) != manifest.checksums().at(number))
      Reject("the file is damaged, as its checksum shows; restore it from a backup");
    static_cast<ModelFile&>(*snapshot) = ParseModel(bytes);
  };
  try {
    if (remote_ != nullptr) {
      // A mapped file that a network volume takes away would end the process.
      const File file(path, O_RDONLY);
      snapshot->memory.Add(file.Size(), "the model's file");
      parse(file.ReadAll());
    } else {
      parse(MappedFile(path).bytes());
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kResourceExhausted || error.kind() == ErrorKind::kBusy) throw;
    if (ModelFolder(catalogue_.folder() / name).HasTombstone(number))
      Fail(ErrorKind::kNotFound, "the model {} has no version {} any more", name, number);
    Fail(ErrorKind::kDataLoss, "cannot load {}: {}", path.string(), error.what());
  }
  // The file's size says little of a very narrow model, whose rows are padded.
  const size_t held = MemoryToHold(*snapshot);
  snapshot->memory.ShrinkTo(held);
  snapshot->memory.Add(held - snapshot->memory.bytes(), "the model");
  return snapshot;
}

std::shared_ptr<const Snapshot> VersionCache::PinIfLoaded(const Reference& reference) try {
  const std::lock_guard lock(mutex_);
  auto snapshot = FindLoaded(reference);
  if (snapshot) Lease(reference.name, snapshot->number, reference.pinned(), snapshot);
  return snapshot;
} catch (const Error&) {
  if (remote_ == nullptr) throw;
  return nullptr;
}

// The writer, or another replica, may have told the caller of a version a moment ago.
std::shared_ptr<const Snapshot> VersionCache::Pin(const Reference& reference) {
  if (auto snapshot = PinIfLoaded(reference)) return snapshot;
  for (int attempts_left = remote_ != nullptr ? 2 : 0;; --attempts_left) {
    try {
      auto snapshot = PinKnown(reference);
      const std::lock_guard lock(mutex_);
      Lease(reference.name, snapshot->number, reference.pinned(), snapshot);
      return snapshot;
    } catch (const Error& error) {
      if (attempts_left == 0 ||
          (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kDataLoss))
        throw;
    }
    remote_->CatchUp(reference.name);
  }
}

// The file is read without `mutex_`. If the version was deleted meanwhile, whatever came of that is
// void and the reference is resolved again.
std::shared_ptr<const Snapshot> VersionCache::PinKnown(const Reference& reference) {
  const auto volume_hangs = [this] {
    if (remote_ != nullptr) remote_->RequireAnswers();
    return false;
  };
  // Calls that arrive together share one copy.
  const NameLocks::Guard loading(loaders_, reference.name, Execution(nullptr, volume_hangs));
  std::unique_lock lock(mutex_);
  while (true) {
    if (auto snapshot = FindLoaded(reference)) return snapshot;
    const auto manifest = catalogue_.Manifest(reference.name);
    const int64_t number = Resolve(*manifest, reference).number();
    std::shared_ptr<const Snapshot> snapshot;
    std::optional<Error> failure;
    lock.unlock();
    try {
      volume_hangs();
      snapshot = Load(reference.name, *manifest, number);
    } catch (const Error& error) {
      failure = error;
    }
    lock.lock();
    const auto now = catalogue_.Manifest(reference.name);
    if (now->incarnation() != manifest->incarnation() || FindVersion(*now, number) == nullptr)
      continue;
    if (failure) {
      if (remote_ == nullptr && failure->kind() == ErrorKind::kDataLoss)
        catalogue_.Set(reference.name, Catalogue::Entry{now, "", true});
      throw Error(*failure);
    }
    Remember(snapshot);
    return snapshot;
  }
}

// Only the writer prunes, and a replica has no way to tell it of a read.
void VersionCache::Lease(const std::string& name, int64_t number, bool named,
                         const std::shared_ptr<const Snapshot>& snapshot) {
  const auto found = models_.find(name);
  if (remote_ != nullptr || found == models_.end()) return;
  found->second.leases.Note(number, named ? ReadLeases::kLong : ReadLeases::kShort, snapshot,
                            Clock::now());
}

void VersionCache::ExpectMoreReads(const std::string& name, int64_t number,
                                   const std::shared_ptr<const Snapshot>& snapshot) {
  const std::lock_guard lock(mutex_);
  Lease(name, number, true, snapshot);
}

std::set<int64_t> VersionCache::Held(const std::string& name, Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(name);
  if (found == models_.end()) return {};
  Versions& entry = found->second;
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

void VersionCache::KeepLoaded(const Reference& reference) {
  Pin(reference);
  const std::lock_guard lock(mutex_);
  kept_.push_back(reference);
}

bool VersionCache::IsKept(const Snapshot& snapshot) const {
  return std::ranges::any_of(kept_, [&](const Reference& kept) {
    if (kept.name != snapshot.name) return false;
    const v1::Version* version = FindVersion(*catalogue_.Manifest(kept.name), kept);
    return version != nullptr && version->number() == snapshot.number;
  });
}

bool VersionCache::MayUnload(const Loaded& loaded) const {
  return loaded.snapshot.use_count() == 1 && !IsKept(*loaded.snapshot);
}

size_t VersionCache::KeptBytes(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto current = FindLoaded(Reference(name));
  return current && IsKept(*current) ? current->memory.bytes() : 0;
}

size_t VersionCache::Sum(const std::function<size_t(const Loaded&)>& term) const {
  const std::lock_guard lock(mutex_);
  size_t sum = 0;
  for (const auto& [name, versions] : models_) {
    for (const Loaded& loaded : versions.loaded) sum += term(loaded);
  }
  return sum;
}

size_t VersionCache::CountLoaded() const {
  return Sum([](const Loaded& /*loaded*/) { return 1; });
}

bool VersionCache::UnloadOne(Clock::time_point cutoff) {
  // It could not be loaded again.
  if (remote_ != nullptr && !remote_->IsUpToDate()) return false;
  // Declared before the lock, so that it is freed after.
  std::list<Loaded> unloaded;
  const std::lock_guard lock(mutex_);
  std::list<Loaded>* owner = nullptr;
  std::list<Loaded>::iterator oldest;
  for (auto& [name, entry] : models_) {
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

void VersionCache::UnloadIdle(std::chrono::duration<double> idle) {
  const Clock::time_point cutoff = Clock::now() - std::chrono::duration_cast<Clock::duration>(idle);
  while (UnloadOne(cutoff)) {
  }
}

std::optional<v1::Version> VersionCache::VersionOf(const Snapshot& snapshot) const {
  const auto manifest = catalogue_.Find(snapshot.name).value_or(Catalogue::Entry()).manifest;
  if (!manifest || !Holds(*manifest, snapshot)) return std::nullopt;
  return *FindVersion(*manifest, snapshot.number);
}

}  // namespace rbm::server
