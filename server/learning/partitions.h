#pragma once

#include <functional>
#include <optional>

#include "server/store/registry.h"

namespace rbm::server {

// Works out the log Z of versions, and keeps it with them. Thread-safe.
class Partitions {
 public:
  explicit Partitions(Registry& registry) : registry_(registry) {}

  // What the version keeps, unless `seed` is set or `method` asks for another kind. `rows` supplies
  // data that the model describes, if AIS needs it.
  v1::LogPartition Get(const Snapshot& snapshot, const std::function<States()>& rows,
                       v1::Method method, std::optional<uint64_t> seed, const Execution& execution);

 private:
  void Keep(const Snapshot& snapshot, const v1::LogPartition& partition,
            const Execution& execution);

  Registry& registry_;
  // What a replica has worked out, by incarnation and version. It cannot store them.
  std::mutex mutex_;
  std::map<std::pair<uint64_t, int64_t>, v1::LogPartition> unstored_;
};

}  // namespace rbm::server
