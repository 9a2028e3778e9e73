#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

namespace rbm::server {

// Lets a few things go on at once, in the order of their arrival. A turn lapses after a second, so
// that one that has stalled holds up no others. Thread-safe.
class Turns {
 public:
  using Start = std::function<void(uint64_t turn)>;

  explicit Turns(size_t at_once) : at_once_(at_once) {}

  // `start` is called once, perhaps before this returns and perhaps on another thread.
  void Await(Start start);
  void End(uint64_t turn);
  void set_at_once(size_t at_once) { at_once_ = at_once; }
  // To be called now and then, for the turns that lapse while nothing else happens.
  void Advance();

 private:
  using Clock = std::chrono::steady_clock;

  std::atomic<size_t> at_once_;
  std::mutex mutex_;
  std::deque<Start> waiting_;
  std::map<uint64_t, Clock::time_point> began_;
  uint64_t last_turn_ = 0;
};

}  // namespace rbm::server
