#include "server/transport/turns.h"

namespace rbm::server {

void Turns::Await(Start start) {
  std::unique_lock lock(mutex_);
  waiting_.push_back({std::move(start), Clock::now() + lapse_});
  Advance(std::move(lock));
}

void Turns::End(uint64_t turn) {
  std::unique_lock lock(mutex_);
  going_.erase(turn);
  Advance(std::move(lock));
}

void Turns::Advance(std::unique_lock<std::mutex> lock) {
  for (; !waiting_.empty(); lock.lock()) {
    const Clock::time_point now = Clock::now();
    while (!going_.empty() && going_.begin()->second <= now) going_.erase(going_.begin());
    if (going_.size() >= at_once_) break;
    const Waiter next = std::move(waiting_.front());
    waiting_.pop_front();
    const uint64_t turn = ++last_turn_;
    going_[turn] = next.lapses;
    lock.unlock();
    next.start(turn);
  }
  if (waiting_.empty() || timer_is_set_) return;
  timer_is_set_ = true;
  timer_.At(going_.begin()->second, [this] {
    std::unique_lock later(mutex_);
    timer_is_set_ = false;
    Advance(std::move(later));
  });
}

}  // namespace rbm::server
