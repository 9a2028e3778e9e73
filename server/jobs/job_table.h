#pragma once

#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "store/records.pb.h"

namespace rbm::server {

bool HasEnded(const v1::Job& job);

// The records of all jobs, on disk and in memory. Of those that have ended it keeps the latest
// 1000. Thread-safe, but one job has one writer at a time.
class JobTable {
 public:
  explicit JobTable(std::filesystem::path folder);

  // Gives the record its place in the order. Durable.
  store::JobRecord Add(store::JobRecord record);
  // Durable.
  void Save(const store::JobRecord& record);
  // On disk only.
  void Write(const store::JobRecord& record) const;
  // In memory only.
  void Show(const store::JobRecord& record) { Show(record, false); }
  // Saves what has only been shown. For jobs that have ended.
  void EnsureSaved(const std::string& id);
  // The same for all of them.
  void SaveEnded();

  std::filesystem::path CheckpointPath(const std::string& id) const;
  size_t Count(v1::Job::State state) const;

  // Throws kNotFound if there is none.
  v1::Job Get(const std::string& id) const;
  // Newest first, from those before `before_sequence`.
  std::vector<store::JobRecord> Find(const std::function<bool(const store::JobRecord&)>& wanted,
                                     size_t at_most = SIZE_MAX,
                                     uint64_t before_sequence = UINT64_MAX) const;

  // The job, if it has changed since `revision` or does so within the timeout. Start with 0.
  std::optional<v1::Job> AwaitChange(const std::string& id, uint64_t& revision,
                                     std::chrono::milliseconds timeout) const;

 private:
  struct Entry {
    store::JobRecord record;
    uint64_t revision = 1;
    bool saved = false;
  };

  // Needs `mutex_`.
  const Entry& EntryOf(const std::string& id) const;
  void Show(const store::JobRecord& record, bool saved);
  void ForgetOldest();

  const std::filesystem::path folder_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::map<uint64_t, Entry, std::greater<>> by_sequence_;
  std::map<std::string, uint64_t> sequences_;
  uint64_t last_sequence_ = 0;
};

}  // namespace rbm::server
