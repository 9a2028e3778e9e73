#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

namespace rbm {

// Shares loops between the calling thread and whichever workers are idle. A caller never waits
// for a free worker, so loops may nest and many threads may call at once.
class ThreadPool {
 public:
  // `threads` counts the caller: a pool of one starts no thread.
  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  size_t threads() const { return workers_.size() + 1; }

  // Runs `task(0)` to `task(count - 1)`, each once. If tasks throw, the rest may be skipped and
  // one of the exceptions is rethrown here.
  void ParallelFor(size_t count, const std::function<void(size_t)>& task);

 private:
  class Loop;
  class Worker;

  std::vector<std::unique_ptr<Worker>> workers_;
};

}  // namespace rbm
