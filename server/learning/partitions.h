#pragma once

#include <functional>
#include <optional>

#include "core/evaluate/likelihood.h"
#include "server/store/registry.h"

namespace rbm::server {

// The rows of a call, as far as they bear on log Z.
struct Evidence {
  // More than this many different rows tell annealing nothing new.
  static constexpr size_t kEnoughRows = 128;

  size_t different_rows = 0;
  // What they prove.
  LogPartitionBound bound;
  // Whole states for AIS to start from.
  std::function<States()> starts;
};

// Works out the log Z of versions, and keeps it with them so that scores do not move. An estimate
// is only as good as the rows that it was made from, so each later call's rows are held against it,
// and it gives way to a better one. Thread-safe: calls that need the same estimate make it once.
class Partitions {
 public:
  explicit Partitions(Registry& registry) : registry_(registry) {}

  // What the version keeps, unless `seed` is set or `method` asks for another kind. An exact sum
  // needs no evidence.
  v1::LogPartition Get(const Snapshot& snapshot, const std::function<Evidence()>& evidence,
                       v1::Method method, std::optional<uint64_t> seed, const Execution& execution);

 private:
  struct Known {
    v1::LogPartition partition;
    // What the manifest said when this was noted. If that changes, the manifest counts.
    std::string stored;
    // The modes that no rows show have been looked for since the server started.
    bool probed = false;
  };

  v1::LogPartition Sum(const Snapshot& snapshot, std::optional<uint64_t> seed,
                       const Execution& execution);
  v1::LogPartition Estimate(const Snapshot& snapshot, const Evidence& evidence,
                            const Execution& execution);
  uint64_t SeedFor(const Snapshot& snapshot) const;

  Known Find(const Snapshot& snapshot);
  // Returns `partition`.
  v1::LogPartition Keep(const Snapshot& snapshot, const v1::LogPartition& partition);
  bool Store(const Snapshot& snapshot, const v1::LogPartition& partition);

  Registry& registry_;
  NameLocks working_;
  std::mutex mutex_;
  // By incarnation and version. A replica has only these, since it cannot store any.
  std::map<std::pair<uint64_t, int64_t>, Known> known_;
};

}  // namespace rbm::server
