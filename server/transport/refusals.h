#pragma once

#include "server/transport/timer.h"

namespace rbm::server {

// Paces the answers that say "busy". A refusal costs about as much as a small call, so callers who
// try again at once would leave no time to serve anyone. Occasional refusals leave at once, and
// those of a storm are held for up to a second. Thread-safe.
class Refusals {
 public:
  using Clock = Timer::Clock;

  // `memory` bounds what the calls that are held may keep in memory.
  explicit Refusals(size_t memory) : memory_(memory) {}

  // Whether a refusal would be held now.
  bool InStorm();
  // Calls `send` once, here or on another thread, and within `longest`. Until then the call keeps
  // about `bytes`.
  void Send(size_t bytes, Clock::duration longest, std::function<void()> send);

 private:
  const size_t memory_;
  std::mutex mutex_;
  size_t held_bytes_ = 0;
  Clock::time_point next_slot_;
  Timer timer_;
};

}  // namespace rbm::server
