#pragma once

#include <list>

#include "core/model/model_file.h"
#include "server/ops/budget.h"
#include "server/store/catalogue.h"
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

// A data directory that another server writes to, perhaps over a network.
class RemoteVolume {
 public:
  virtual ~RemoteVolume() = default;
  // Whether it has been read in full lately.
  virtual bool IsUpToDate() const = 0;
  // Throws if it hangs.
  virtual void RequireAnswers() const = 0;
  // Takes in a model's latest changes now.
  virtual void CatchUp(const std::string& name) = 0;
};

// The versions that are in memory. They are read from disk on demand and count against the budget,
// and those that nobody uses make room when it is short. Thread-safe: it takes the catalogue's lock
// under its own, and reads files under neither.
class VersionCache {
 public:
  using Clock = std::chrono::steady_clock;

  VersionCache(Catalogue& catalogue, Budget& memory);
  // On a replica, before any other call. It is borrowed.
  void set_remote(RemoteVolume* remote) { remote_ = remote; }

  // Also keeps an online version from being pruned for a while, as ReadLeases describes.
  std::shared_ptr<const Snapshot> Pin(const Reference& reference);
  // Null if the version would have to be read from disk.
  std::shared_ptr<const Snapshot> PinIfLoaded(const Reference& reference);
  // By the catalogue as it stands, and without a lease.
  std::shared_ptr<const Snapshot> PinKnown(const Reference& reference);
  // What the manifest now says of a pinned version. Empty if it has been deleted since.
  std::optional<v1::Version> VersionOf(const Snapshot& snapshot) const;

  // Keeps a version as if a caller had asked for it by number. `snapshot` may be null.
  void ExpectMoreReads(const std::string& name, int64_t number,
                       const std::shared_ptr<const Snapshot>& snapshot);
  // The versions that must not be pruned yet.
  std::set<int64_t> Held(const std::string& name, Clock::time_point now);

  // Loads the version, and from now on keeps whichever one the reference means.
  void KeepLoaded(const Reference& reference);
  // The memory of the model's current version if it is kept so, and else 0.
  size_t KeptBytes(const std::string& name);
  void UnloadIdle(std::chrono::duration<double> idle);
  size_t CountLoaded() const;

  // These three are for whoever changes a model. The first reads a version and does not keep it.
  // The second replaces the catalogue's entry, and `added` may be null. The third takes the model
  // away, and calls `remove_files` while no reader can take the missing files for damage.
  std::shared_ptr<const Snapshot> Load(const std::string& name, const store::Manifest& manifest,
                                       int64_t number) const;
  void Install(const std::string& name, Catalogue::Entry entry,
               std::shared_ptr<const Snapshot> added);
  void Remove(const std::string& name, const std::function<void()>& remove_files);

 private:
  struct Loaded {
    std::shared_ptr<const Snapshot> snapshot;
    Clock::time_point used = Clock::now();
  };
  struct Versions {
    // Most recently used first.
    std::list<Loaded> loaded;
    ReadLeases leases;
  };

  size_t Sum(const std::function<size_t(const Loaded&)>& term) const;
  // Unloads the version that has gone unused the longest, if that is since before `cutoff`.
  bool UnloadOne(Clock::time_point cutoff);
  // These need `mutex_`.
  std::shared_ptr<const Snapshot> FindLoaded(const Reference& reference);
  void Remember(std::shared_ptr<const Snapshot> snapshot);
  void Lease(const std::string& name, int64_t number, bool named,
             const std::shared_ptr<const Snapshot>& snapshot);
  bool IsKept(const Snapshot& snapshot) const;
  bool MayUnload(const Loaded& loaded) const;

  Catalogue& catalogue_;
  Budget& memory_;
  RemoteVolume* remote_ = nullptr;
  NameLocks loaders_;
  mutable std::mutex mutex_;
  // One for each model of the catalogue.
  std::map<std::string, Versions> models_;
  std::vector<Reference> kept_;
};

// Whether the version is one of the manifest's, and not of an earlier model of that name.
bool Holds(const store::Manifest& manifest, const Snapshot& snapshot);

}  // namespace rbm::server
