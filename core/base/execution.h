#pragma once

#include <functional>
#include <thread>
#include <utility>

#include "core/base/error.h"
#include "core/base/thread_pool.h"

namespace rbm {

// Where a computation runs and when it must stop. By default: on the calling thread, to the end.
class Execution {
 public:
  Execution() = default;
  // `cancelled` may be called from any of the pool's threads. While `gives_way` holds, loops leave
  // the pool to others and offer their own core between tasks. Neither changes a result.
  explicit Execution(ThreadPool* pool, std::function<bool()> cancelled = nullptr,
                     std::function<bool()> gives_way = nullptr)
      : pool_(pool), cancelled_(std::move(cancelled)), gives_way_(std::move(gives_way)) {}

  // `cost` is roughly the number of floats that the whole loop touches. A cheap loop ends before
  // another thread could join it.
  template <typename Task>
  void ParallelFor(size_t count, size_t cost, const Task& task) const {
    constexpr size_t kWorthSharing = 100'000;
    const bool gives_way = gives_way_ && gives_way_();
    if (pool_ != nullptr && count > 1 && cost >= kWorthSharing && !gives_way)
      return pool_->ParallelFor(count, std::cref(task));
    for (size_t i = 0; i < count; ++i) {
      if (gives_way) std::this_thread::yield();
      task(i);
    }
  }

  Execution OnOneThread() const { return Execution(nullptr, cancelled_, gives_way_); }

  void ThrowIfCancelled() const {
    if (cancelled_ && cancelled_()) Fail(ErrorKind::kCancelled, "cancelled");
  }

 private:
  ThreadPool* pool_ = nullptr;
  std::function<bool()> cancelled_;
  std::function<bool()> gives_way_;
};

}  // namespace rbm
