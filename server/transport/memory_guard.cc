#include "server/transport/memory_guard.h"

#include <algorithm>
#include <condition_variable>

#include "server/ops/process_memory.h"

namespace rbm::server {
namespace {

using Seconds = std::chrono::duration<double>;

// In bytes a second. The closer the limit, the more often the guard looks.
constexpr double kFastestGrowth = 4e9;
constexpr Seconds kShortestPause{0.002};
constexpr Seconds kLongestPause{1};

void Watch(const std::stop_token& stop, size_t limit, Gate& gate) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    size_t used = ProcessMemory().allocated;
    if (used > limit) {
      ReturnFreedMemory();
      used = ProcessMemory().allocated;
    }
    Seconds pause = std::clamp(Seconds((limit - std::min(used, limit)) / kFastestGrowth),
                               kShortestPause, kLongestPause);
    // If nothing is being read, the memory is not the transport's and trimming again is in vain.
    if (used > limit && !gate.ShedReading()) pause = 10 * kShortestPause;
    never.wait_for(lock, stop, pause, [] { return false; });
  }
}

}  // namespace

// The rest is for the program's code, and for what arrives before an ended call has stopped.
MemoryGuard::MemoryGuard(const Options& options, Gate& gate)
    : thread_(Watch, options.memory / 10 * 7, std::ref(gate)) {}

}  // namespace rbm::server
