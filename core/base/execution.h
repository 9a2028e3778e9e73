#pragma once

#include <functional>
#include <utility>

#include "core/base/error.h"
#include "core/base/thread_pool.h"

namespace rbm {

// Where a computation runs and when it must stop. By default: on the calling thread, to the end.
class Execution {
 public:
  Execution() = default;
  // `cancelled` may be called from any of the pool's threads.
  explicit Execution(ThreadPool* pool, std::function<bool()> cancelled = nullptr)
      : pool_(pool), cancelled_(std::move(cancelled)) {}

  // `cost` is roughly the number of floats that the whole loop touches. A cheap loop ends before
  // another thread could join it.
  template <typename Task>
  void ParallelFor(size_t count, size_t cost, const Task& task) const {
    constexpr size_t kWorthSharing = 100'000;
    if (pool_ != nullptr && count > 1 && cost >= kWorthSharing) {
      pool_->ParallelFor(count, std::cref(task));
    } else {
      for (size_t i = 0; i < count; ++i) task(i);
    }
  }

  Execution OnOneThread() const { return Execution(nullptr, cancelled_); }

  void ThrowIfCancelled() const {
    if (cancelled_ && cancelled_()) Fail(ErrorKind::kCancelled, "cancelled");
  }

 private:
  ThreadPool* pool_ = nullptr;
  std::function<bool()> cancelled_;
};

}  // namespace rbm
