#pragma once

#include "core/model/log_partition.h"
#include "server/store/model_writer.h"

namespace rbm::server {

// Works out the log Z of versions, and keeps it with them so that scores do not move, until a
// better estimate takes its place. Thread-safe: calls that need the same estimate make it once.
class Partitions {
 public:
  struct Query {
    RowSource rows;
    v1::Method method;
    std::optional<uint64_t> seed;
    // From an earlier reply. It serves until the rows refute it.
    std::optional<LogPartition> given;
    std::function<void(size_t)> reserve_memory;
    const Execution& execution;
  };

  explicit Partitions(Registry& registry) : registry_(registry) {}

  // What the version keeps, unless the query has a seed or asks for another method.
  LogPartition Get(const Snapshot& snapshot, const Query& query);

 private:
  struct Known {
    std::optional<LogPartition> partition;
    // What the manifest said when this was noted. If that changes, the manifest counts.
    std::string stored;
    // The modes that no rows show have been looked for since the server started.
    bool probed = false;
  };

  LogPartition Sum(const Snapshot& snapshot, const Query& query);
  LogPartition Estimate(const Snapshot& snapshot, const Evidence& evidence, const Query& query);
  uint64_t SeedFor(const Snapshot& snapshot) const;

  Known Find(const Snapshot& snapshot);
  // Returns `partition`.
  LogPartition Keep(const Snapshot& snapshot, const LogPartition& partition);
  bool Store(const Snapshot& snapshot, const v1::LogPartition& partition);

  Registry& registry_;
  NameLocks working_;
  std::mutex mutex_;
  // By incarnation and version. A replica has only these, since it cannot store any.
  std::map<std::pair<uint64_t, int64_t>, Known> known_;
};

}  // namespace rbm::server
