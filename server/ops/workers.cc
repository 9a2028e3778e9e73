#include "server/ops/workers.h"

#include <thread>
#include <utility>

namespace rbm::server {

Workers::~Workers() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  added_.notify_all();
  ended_.wait(lock, [this] { return threads_ == 0; });
}

void Workers::Run(std::function<void()> task) {
  {
    const std::lock_guard lock(mutex_);
    if (idle_ <= tasks_.size()) {
      std::thread([this] { Serve(); }).detach();
      ++threads_;
      ++idle_;
    }
    tasks_.push_back(std::move(task));
  }
  added_.notify_one();
}

void Workers::Serve() {
  constexpr auto kLongestIdleness = std::chrono::seconds(10);
  std::unique_lock lock(mutex_);
  for (;; ++idle_) {
    added_.wait_for(lock, kLongestIdleness, [this] { return stopping_ || !tasks_.empty(); });
    --idle_;
    if (tasks_.empty()) break;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
  }
  --threads_;
  ended_.notify_all();
}

}  // namespace rbm::server
