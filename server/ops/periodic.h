#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace rbm::server {

// Runs a task on a thread of its own, with a pause before each run, for as long as it lives. The
// task must not throw.
class Periodic {
 public:
  Periodic(std::chrono::milliseconds pause, std::function<void()> task)
      : thread_([pause, task = std::move(task)](const std::stop_token& stop) {
          std::mutex unshared;
          std::unique_lock lock(unshared);
          std::condition_variable_any stopped;
          while (!stopped.wait_for(lock, stop, pause, [&] { return stop.stop_requested(); }))
            task();
        }) {}

 private:
  std::jthread thread_;
};

}  // namespace rbm::server
