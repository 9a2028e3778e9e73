#pragma once

#include <atomic>
#include <deque>

#include "server/transport/timer.h"

namespace rbm::server {

// Lets a few things go on at once, in the order of their arrival. A turn lapses a fixed time after
// it was asked for, so no number of stalled ones holds up another for longer. Thread-safe.
class Turns {
 public:
  using Clock = Timer::Clock;
  using Start = std::function<void(uint64_t turn)>;

  Turns(size_t at_once, Clock::duration lapse) : at_once_(at_once), lapse_(lapse) {}

  // `start` is called once, perhaps before this returns and perhaps on another thread.
  void Await(Start start);
  void End(uint64_t turn);
  void set_at_once(size_t at_once) { at_once_ = at_once; }

 private:
  struct Waiter {
    Start start;
    Clock::time_point lapses;
  };

  void Advance(std::unique_lock<std::mutex> lock);

  std::atomic<size_t> at_once_;
  const Clock::duration lapse_;
  std::mutex mutex_;
  std::deque<Waiter> waiting_;
  // When each of the turns that go on lapses.
  std::map<uint64_t, Clock::time_point> going_;
  uint64_t last_turn_ = 0;
  bool timer_is_set_ = false;
  Timer timer_;
};

}  // namespace rbm::server
