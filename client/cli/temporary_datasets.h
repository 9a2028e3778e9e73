#pragma once

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <future>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "client/client.h"
#include "core/base/random.h"

namespace rbm::cli {

// The datasets that a command uploads for one job. Until HandOver(), they are deleted if the
// command fails or is interrupted. If it is killed outright, the server deletes them a day later.
// There is one at a time.
class TemporaryDatasets {
 public:
  explicit TemporaryDatasets(const Client& client) : client_(client) {
    sem_init(&woken_, 0, 0);
    watcher_ = std::thread([this] { AwaitInterrupt(); });
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      earlier_handlers_[signal] = std::signal(signal, Wake);
      // As under nohup.
      if (earlier_handlers_[signal] == SIG_IGN) std::signal(signal, SIG_IGN);
    }
  }
  TemporaryDatasets(const TemporaryDatasets&) = delete;
  TemporaryDatasets& operator=(const TemporaryDatasets&) = delete;
  ~TemporaryDatasets() {
    DiscardAll();
    for (const auto& [signal, handler] : earlier_handlers_) std::signal(signal, handler);
    sem_post(&woken_);
    watcher_.join();
  }

  // The first message of one more upload. It has the name, since an interrupt may come before the
  // server's answer does.
  v1::UploadDatasetRequest Next() {
    v1::UploadDatasetRequest first;
    first.set_name(fmt::format("data-{:012x}", FreshSeed() >> 5));
    first.set_temporary(true);
    const std::lock_guard lock(mutex_);
    names_.push_back(first.name());
    return first;
  }

  // A job has them now.
  void HandOver() {
    const std::lock_guard lock(mutex_);
    names_.clear();
  }

 private:
  // A second interrupt ends the program at once.
  static void Wake(int signal) {
    caught_ = signal;
    std::signal(signal, SIG_DFL);
    sem_post(&woken_);
  }

  // The server refuses to delete those of a job that has just started.
  void DiscardAll() {
    const std::lock_guard lock(mutex_);
    for (const std::string& name : names_) client_.Discard(name);
  }

  // A signal's handler cannot make calls, so a thread waits to do that.
  void AwaitInterrupt() {
    while (sem_wait(&woken_) != 0) {
    }
    if (caught_ == 0) return;
    // A server that does not answer must not keep the program alive.
    const auto discarding = std::async(std::launch::async, [this] { DiscardAll(); });
    discarding.wait_for(std::chrono::seconds(3));
    std::signal(caught_, SIG_DFL);
    std::raise(caught_);
  }

  static inline sem_t woken_;
  static inline std::atomic<int> caught_ = 0;

  const Client& client_;
  std::mutex mutex_;
  std::vector<std::string> names_;
  std::map<int, void (*)(int)> earlier_handlers_;
  std::thread watcher_;
};

}  // namespace rbm::cli
