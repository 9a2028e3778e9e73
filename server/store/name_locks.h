#pragma once

#include <condition_variable>
#include <mutex>
#include <set>
#include <string>

#include "core/base/execution.h"

namespace rbm::server {

// One mutex for each name, taking memory only while it is held.
class NameLocks {
 public:
  class Guard {
   public:
    Guard(NameLocks& locks, std::string name, const Execution& execution = {})
        : locks_(locks), name_(std::move(name)) {
      std::unique_lock lock(locks_.mutex_);
      while (!locks_.held_.insert(name_).second) {
        locks_.released_.wait_for(lock, std::chrono::milliseconds(10));
        lock.unlock();
        execution.ThrowIfCancelled();
        lock.lock();
      }
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() {
      const std::lock_guard lock(locks_.mutex_);
      locks_.held_.erase(name_);
      locks_.released_.notify_all();
    }

   private:
    NameLocks& locks_;
    std::string name_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::string> held_;
};

}  // namespace rbm::server
