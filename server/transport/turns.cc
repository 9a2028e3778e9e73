#include "server/transport/turns.h"

namespace rbm::server {

void Turns::Await(Start start) {
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(start));
  }
  Advance();
}

void Turns::End(uint64_t turn) {
  {
    const std::lock_guard lock(mutex_);
    began_.erase(turn);
  }
  Advance();
}

void Turns::Advance() {
  for (std::unique_lock lock(mutex_); !waiting_.empty(); lock.lock()) {
    const Clock::time_point now = Clock::now();
    while (began_.size() >= at_once_) {
      if (now - began_.begin()->second < std::chrono::seconds(1)) return;
      began_.erase(began_.begin());
    }
    const Start start = std::move(waiting_.front());
    waiting_.pop_front();
    const uint64_t turn = ++last_turn_;
    began_[turn] = now;
    lock.unlock();
    start(turn);
  }
}

}  // namespace rbm::server
