#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace rbm::server {

// Runs brief tasks at their times, on a thread of its own. Those that are not yet due at its end
// are dropped. Thread-safe.
class Timer {
 public:
  using Clock = std::chrono::steady_clock;

  void At(Clock::time_point due, std::function<void()> task);

 private:
  void Serve(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any sooner_;
  std::multimap<Clock::time_point, std::function<void()>> tasks_;
  std::jthread thread_{[this](const std::stop_token& stop) { Serve(stop); }};
};

}  // namespace rbm::server
