#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace rbm::server {

// Runs each task at once, on an idle thread or else a new one, so that no task waits for another.
// Whoever adds the tasks bounds their number. Threads that stay idle end. Thread-safe.
class Workers {
 public:
  // Waits for the tasks.
  ~Workers();

  // The task must not throw.
  void Run(std::function<void()> task);

 private:
  void Serve();

  std::mutex mutex_;
  std::condition_variable added_;
  std::condition_variable ended_;
  std::deque<std::function<void()>> tasks_;
  size_t threads_ = 0;
  size_t idle_ = 0;
  bool stopping_ = false;
};

}  // namespace rbm::server
