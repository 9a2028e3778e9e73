#pragma once

#include <atomic>
#include <chrono>

namespace rbm::server {

// Tells training when to give way to inference. Unlike a low priority with the operating system,
// this leaves training its fair share against other programs. Thread-safe.
class Priority {
 public:
  void NoteInference() { busy_until_.store(Clock::now() + kLull, std::memory_order_relaxed); }
  bool InferenceIsBusy() const {
    return Clock::now() < busy_until_.load(std::memory_order_relaxed);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kLull = std::chrono::milliseconds(50);

  std::atomic<Clock::time_point> busy_until_{};
};

}  // namespace rbm::server
