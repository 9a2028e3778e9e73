#include "server/transport/refusals.h"

#include <algorithm>

namespace rbm::server {
namespace {

constexpr std::chrono::milliseconds kSpacing{5};
// Slots that went unused for this long may still be taken, so a brief burst is not held.
constexpr std::chrono::milliseconds kCredit{250};
constexpr std::chrono::milliseconds kLongestHold{1000};

}  // namespace

bool Refusals::InStorm() {
  const std::lock_guard lock(mutex_);
  return next_slot_ > Clock::now();
}

void Refusals::Send(size_t bytes, Clock::duration longest, std::function<void()> send) {
  const Clock::time_point now = Clock::now();
  std::unique_lock lock(mutex_);
  next_slot_ = std::clamp(next_slot_ + kSpacing, now - kCredit, now + kLongestHold);
  const Clock::time_point due = now + std::min(next_slot_ - now, longest);
  if (due <= now || held_bytes_ + bytes > memory_) {
    lock.unlock();
    return send();
  }
  held_bytes_ += bytes;
  timer_.At(due, [this, bytes, send = std::move(send)] {
    {
      const std::lock_guard later(mutex_);
      held_bytes_ -= bytes;
    }
    send();
  });
}

}  // namespace rbm::server
