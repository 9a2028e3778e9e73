#pragma once

#include <chrono>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "core/io/model_file.h"
#include "server/ops/budget.h"
#include "server/ops/periodic.h"
#include "server/store/manifest.h"
#include "server/store/name_locks.h"
#include "server/store/read_leases.h"

namespace rbm::server {

// One version in memory. Whoever holds it may go on using it, whatever happens to the model.
struct Snapshot : ModelFile {
  std::string name;
  uint64_t incarnation = 0;
  int64_t number = 0;
  Budget::Share memory{};
};

// The models of a data directory. Thread-safe; readers never wait for a writer's disk.
class Registry {
 public:
  class Editor;
  using Clock = std::chrono::steady_clock;

  // Clears away whatever an interrupted change left behind. Versions in memory count against
  // `memory`, and those that nobody uses make room when it is short. If `read_only`, it writes
  // nothing, and follows the changes of the server that does.
  Registry(std::filesystem::path folder, Budget& memory, bool read_only = false);

  bool read_only() const { return read_only_; }
  // These two are for a read-only one: since it last read the whole folder, and whether that is
  // lately.
  std::chrono::duration<double> SinceLastLook() const { return Clock::now() - looked_.load(); }
  bool IsUpToDate() const;

  // Throws kNotFound if there is no such model. The receipts are left out: they stay on disk.
  std::shared_ptr<const store::Manifest> Manifest(const std::string& name) const;
  // Also keeps an online version from being pruned for a while, as ReadLeases describes.
  std::shared_ptr<const Snapshot> Pin(const Reference& reference);
  // Null if the version would have to be read from disk.
  std::shared_ptr<const Snapshot> PinIfLoaded(const Reference& reference);
  // What the manifest now says of a pinned version. Empty if it has been deleted since.
  std::optional<v1::Version> VersionOf(const Snapshot& snapshot) const;

  // Keeps it as if the caller had asked for it by number.
  void ExpectMoreReads(const std::shared_ptr<const Snapshot>& snapshot);
  // Prunes the versions that stayed only for readers who have gone by `now`.
  void PruneOverdue(Clock::time_point now = Clock::now());

  // Up to `count` models whose names come after `after`.
  std::vector<v1::Model> List(const std::string& after, size_t count) const;

  // Loads the version, and from now on keeps whichever one the reference means.
  void KeepLoaded(const Reference& reference);
  void UnloadIdle(std::chrono::duration<double> idle);

  struct Census {
    size_t models = 0;
    size_t damaged = 0;
    size_t loaded = 0;
  };
  Census Count() const;

 private:
  struct Loaded {
    std::shared_ptr<const Snapshot> snapshot;
    Clock::time_point used = Clock::now();
  };
  struct Entry {
    std::shared_ptr<const store::Manifest> manifest;
    // Why the manifest could not be read, if it is null.
    std::string damage;
    // A version has failed to load.
    bool has_damaged_version = false;
    // Most recently used first.
    std::list<Loaded> loaded;
    ReadLeases leases{};
    // The checksum of the manifest's file, if read-only.
    uint64_t stamp = 0;
  };

  static bool Holds(const store::Manifest& manifest, const Snapshot& snapshot);
  [[noreturn]] static void FailUnknown(const std::string& name);

  // Takes the model as the disk has it.
  void Open(const std::string& name);
  std::shared_ptr<const Snapshot> Load(const std::string& name, const store::Manifest& manifest,
                                       int64_t number) const;
  // By the manifest as it is known.
  std::shared_ptr<const Snapshot> PinKnown(const Reference& reference);

  // following.cc
  void StartFollowing();
  // Takes in the changes to all models, or logs why it cannot.
  void Look();
  // The same for one. Throws if the disk cannot be read.
  void Refresh(const std::string& name, const Execution& waiting);
  // Throws if the volume hangs, as does waiting under that execution.
  void RequireVolume() const;
  Execution WhileVolumeAnswers() const;
  // After a call has missed what may be newer than the last look.
  void CatchUp(const std::string& name);

  // pruning.cc
  // Needs `mutex_`.
  void Lease(const std::shared_ptr<const Snapshot>& snapshot, bool named);
  // The versions that must not be pruned yet.
  std::set<int64_t> Held(const std::string& name, Clock::time_point now);

  size_t LoadedBytes(const std::function<bool(const Loaded&)>& counts) const;
  // Unloads the version that has gone unused the longest, if that is since before `cutoff`.
  bool UnloadOne(Clock::time_point cutoff);
  // These need `mutex_`.
  const Entry& EntryOf(const std::string& name) const;
  std::shared_ptr<const Snapshot> FindLoaded(const Reference& reference);
  void Remember(std::shared_ptr<const Snapshot> snapshot);
  bool IsKept(const Snapshot& snapshot) const;
  bool MayUnload(const Loaded& loaded) const;

  const std::filesystem::path folder_;
  Budget& memory_;
  const bool read_only_;
  NameLocks editors_;
  NameLocks loaders_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::vector<Reference> kept_;
  std::atomic<Clock::time_point> looked_ = Clock::now();
  // When a look last ended, well or not.
  std::atomic<Clock::time_point> tried_ = Clock::now();
  std::atomic<bool> lost_ = false;
  std::optional<Periodic> follower_;
};

// A version on its way into a model.
struct NewVersion {
  ModelFile file;
  // The source, the parent and the job.
  v1::Version origin;
  store::Receipt receipt{};
  // The online trainer that goes on from it.
  std::optional<store::Trainer> trainer{};
  // Set if the configuration brings it.
  std::optional<uint64_t> preloaded_checksum{};
};

// The right to change one model, which need not exist yet. Each change is durable when it returns.
class Registry::Editor {
 public:
  // Waits for the model's other editor, if there is one, unless the execution is cancelled.
  Editor(Registry& registry, std::string name, const Execution& execution = {});

  const std::string& name() const { return name_; }
  bool exists() const;
  // These throw kNotFound unless the model exists.
  store::Manifest Manifest() const { return *registry_.Manifest(name_); }
  std::shared_ptr<const Snapshot> Current() const { return registry_.PinKnown(Reference(name_)); }
  // The memory of the current version if it is preloaded, and so costs its users none; or else 0.
  size_t PreloadedBytes() const;
  // The stored online trainer, if it belongs to the current version.
  std::optional<store::Trainer> Trainer() const;

  // The receipt of an earlier request with the same id.
  std::optional<store::Receipt> Earlier(const store::Receipt& request) const;

  // Throws if the server would have too little memory to load or export the version.
  int64_t Publish(NewVersion version);
  // Replaces the manifest with an edited copy, and removes the versions that it has dropped.
  void Commit(store::Manifest manifest);
  // These two need no room on the disk. Without `force` they refuse to take a tag with them.
  void DeleteVersion(const Reference& reference, bool force);
  void DeleteModel(bool force = false);

 private:
  void Create(const std::function<void(const std::filesystem::path&)>& write_files,
              const store::Manifest& manifest);
  // Read from the disk when they are first needed.
  const Receipts& StoredReceipts() const;
  // Makes an edited manifest ready for the disk.
  void Complete(store::Manifest& manifest) const;
  // `write` replaces the manifest's file. If it throws, the old one is put back, and then the files
  // of the version `added` are removed, unless that is 0.
  void ReplaceManifest(const std::function<void(const std::filesystem::path&)>& write,
                       int64_t added);
  // After a change that failed, perhaps only in making itself durable.
  void Undo(const std::function<void()>& undo);
  void Install(store::Manifest manifest, std::shared_ptr<const Snapshot> added);

  Registry& registry_;
  std::string name_;
  NameLocks::Guard guard_;
  mutable std::optional<Receipts> receipts_;
};

}  // namespace rbm::server
