#pragma once

#include <thread>

#include "server/rpc/gate.h"

namespace rbm::server {

// Keeps requests that are still arriving from taking the process past --memory. gRPC tells a
// message's size only once it has all of it, and its own quota does not hold against many large
// ones at once. So this watches the process's memory, and near the limit ends the newest of the
// calls that are being read. The older ones then have room to finish.
class MemoryGuard {
 public:
  MemoryGuard(const Options& options, Gate& gate);

 private:
  std::jthread thread_;
};

}  // namespace rbm::server
