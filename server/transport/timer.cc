#include "server/transport/timer.h"

namespace rbm::server {

void Timer::At(Clock::time_point due, std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  const auto added = tasks_.emplace(due, std::move(task));
  if (added == tasks_.begin()) sooner_.notify_one();
}

void Timer::Serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (sooner_.wait(lock, stop, [this] { return !tasks_.empty(); }) && !stop.stop_requested()) {
    const Clock::time_point due = tasks_.begin()->first;
    if (Clock::now() < due) {
      sooner_.wait_until(lock, stop, due, [&] { return tasks_.begin()->first < due; });
      continue;
    }
    auto task = tasks_.extract(tasks_.begin());
    lock.unlock();
    task.mapped()();
    task = {};
    lock.lock();
  }
}

}  // namespace rbm::server
