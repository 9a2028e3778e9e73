#pragma once

#include <atomic>

#include "server/ops/periodic.h"
#include "server/store/version_cache.h"

namespace rbm::server {

// Keeps a replica's catalogue and cache up with the server that writes to the data directory. It
// polls on a thread of its own, since network volumes do not report other machines' changes.
// Thread-safe.
class Follower : public RemoteVolume {
 public:
  // Returns after its first look at the directory.
  Follower(const Catalogue& catalogue, VersionCache& cache);

  // Since it last read the whole directory.
  std::chrono::duration<double> SinceLastLook() const { return Clock::now() - looked_.load(); }
  bool IsUpToDate() const override;
  void RequireAnswers() const override;
  void CatchUp(const std::string& name) override;

 private:
  using Clock = std::chrono::steady_clock;

  // Takes in the changes to all models, or logs why it cannot.
  void Look();
  // The same for one. Throws if the disk cannot be read.
  void Refresh(const std::string& name, const Execution& waiting);

  const Catalogue& catalogue_;
  VersionCache& cache_;
  NameLocks refreshing_;
  std::atomic<Clock::time_point> looked_ = Clock::now();
  // When a look last ended, well or not.
  std::atomic<Clock::time_point> tried_ = Clock::now();
  std::atomic<bool> lost_ = false;
  std::optional<Periodic> polling_;
};

}  // namespace rbm::server
