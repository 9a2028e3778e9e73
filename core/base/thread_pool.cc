#include "core/base/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "core/base/matrix.h"

namespace rbm {
namespace {

// A training step is a dozen loops of some microseconds each, less than it takes to wake a thread.
constexpr auto kSpinTime = std::chrono::microseconds(200);

// Spins briefly, then offers the core to any other thread that wants it.
template <typename Condition>
bool PollBriefly(Condition condition) {
  for (int i = 0; i < 64; ++i) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  std::this_thread::yield();
  return false;
}

template <typename Condition>
bool SpinUntil(Condition condition) {
  const auto give_up = std::chrono::steady_clock::now() + kSpinTime;
  while (!PollBriefly(condition)) {
    if (std::chrono::steady_clock::now() > give_up) return false;
  }
  return true;
}

// The scheduler may wake a worker on its caller's core, and leave the two to take turns there for a
// second while another core idles.
void LeaveCore(int core) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0)
    sched_setaffinity(0, sizeof(allowed), &allowed);
}

}  // namespace

// Each thread starts on its own share and then helps with the others'. Repeated loops thus give
// a thread the same tasks, whose data is still in its cache.
class ThreadPool::Loop {
 public:
  Loop(size_t count, size_t shares, const std::function<void(size_t)>& task)
      : shares_(shares), task_(task) {
    for (size_t s = 0; s < shares; ++s) {
      shares_[s].next = count * s / shares;
      shares_[s].end = count * (s + 1) / shares;
    }
  }

  void Run(size_t own_share) noexcept {
    try {
      for (size_t s = 0; s < shares_.size(); ++s) {
        Share& share = shares_[(own_share + s) % shares_.size()];
        for (size_t i = share.next++; i < share.end && !failed_; i = share.next++) task_(i);
      }
    } catch (...) {
      if (!failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  void RethrowFailure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct alignas(kCacheLineBytes) Share {
    std::atomic<size_t> next;
    size_t end = 0;
  };

  std::vector<Share> shares_;
  const std::function<void(size_t)>& task_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
};

class alignas(kCacheLineBytes) ThreadPool::Worker {
 public:
  Worker() : thread_([this] { Serve(); }) {}
  ~Worker() {
    Announce(State::kStopping);
    thread_.join();
  }

  // If this returns true, the caller holds the worker and must call Release().
  bool Offer(Loop* loop, size_t share) {
    if (state_ != State::kIdle || !Change(State::kIdle, State::kHeld)) return false;
    loop_ = loop;
    share_ = share;
    callers_core_.store(sched_getcpu(), std::memory_order_relaxed);
    Announce(State::kOffered);
    return true;
  }

  // Withdraws the offer, or waits for the worker if it has already begun.
  void Release() {
    if (Change(State::kOffered, State::kIdle)) return;
    Await([this] { return state_ == State::kHeld; });
    state_ = State::kIdle;
  }

 private:
  enum class State { kIdle, kHeld, kOffered, kRunning, kStopping };

  bool Change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void Announce(State state) {
    state_ = state;
    if (sleepers_ == 0) return;
    ++announcements_;
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

  // A sleeper spins again after any announcement. Otherwise a worker that wakes too late for one
  // short loop would fall asleep at once, and be too late for every later one too.
  template <typename Condition>
  void Await(Condition condition) {
    while (!SpinUntil(condition)) {
      std::unique_lock lock(mutex_);
      const size_t seen = announcements_;
      ++sleepers_;
      changed_.wait(lock, [&] { return condition() || announcements_ != seen; });
      --sleepers_;
    }
  }

  // With more threads than cores there is nowhere to go, so it tries only now and then.
  void AvoidCallersCore() {
    const int core = callers_core_.load(std::memory_order_relaxed);
    if (core < 0 || core != sched_getcpu() || std::chrono::steady_clock::now() < next_move_) return;
    LeaveCore(core);
    next_move_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(10);
  }

  void Serve() {
    while (true) {
      Await([this] {
        AvoidCallersCore();
        return state_ == State::kOffered || state_ == State::kStopping;
      });
      if (state_ == State::kStopping) return;
      if (!Change(State::kOffered, State::kRunning)) continue;
      loop_->Run(share_);
      Announce(State::kHeld);
    }
  }

  std::atomic<State> state_ = State::kIdle;
  Loop* loop_ = nullptr;
  size_t share_ = 0;
  std::atomic<int> callers_core_ = -1;
  std::chrono::steady_clock::time_point next_move_;
  std::atomic<int> sleepers_ = 0;
  std::atomic<size_t> announcements_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::thread thread_;
};

ThreadPool::ThreadPool(size_t threads) {
  for (size_t i = 1; i < threads; ++i) workers_.push_back(std::make_unique<Worker>());
}

ThreadPool::~ThreadPool() = default;

void ThreadPool::ParallelFor(size_t count, const std::function<void(size_t)>& task) {
  const size_t shares = std::min(count, threads());
  Loop loop(count, shares, task);
  std::vector<Worker*> helpers;
  helpers.reserve(shares);
  for (const auto& worker : workers_) {
    if (helpers.size() + 1 >= shares) break;
    if (worker->Offer(&loop, helpers.size() + 1)) helpers.push_back(worker.get());
  }
  loop.Run(0);
  for (Worker* helper : helpers) helper->Release();
  loop.RethrowFailure();
}

}  // namespace rbm
