#include "server/jobs/job_table.h"

#include "core/base/error.h"
#include "core/base/file.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/names.h"
#include "server/store/record_file.h"

namespace rbm::server {

namespace fs = std::filesystem;

bool HasEnded(const v1::Job& job) {
  return job.state() != v1::Job::STATE_QUEUED && job.state() != v1::Job::STATE_RUNNING;
}

JobTable::JobTable(fs::path folder) : folder_(std::move(folder)) {
  MakeFolder(folder_);
  SyncFolder(folder_);
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    if (IsDraft(path)) Discard(path);
    if (!IsName(path.filename().native())) continue;
    try {
      store::JobRecord record;
      ReadRecord(path, record);
      // A copy would run a second time, and remove the checkpoint of the job itself.
      if (record.job().id() != path.filename()) Reject("{} is a copy of one", path.string());
      last_sequence_ = std::max(last_sequence_, record.sequence());
      Show(record, true);
      if (HasEnded(record.job())) Discard(CheckpointPath(record.job().id()));
    } catch (const Error& error) {
      Log(Level::kError, fmt::format("a job is left out: {}", error.what()));
    }
  }
}

store::JobRecord JobTable::Add(store::JobRecord record) {
  {
    const std::lock_guard lock(mutex_);
    record.set_sequence(++last_sequence_);
  }
  AddRecord(folder_ / record.job().id(), record);
  Show(record, true);
  ForgetOldest();
  return record;
}

void JobTable::Write(const store::JobRecord& record) const {
  WriteRecord(folder_ / record.job().id(), record);
}

void JobTable::Save(const store::JobRecord& record) {
  Write(record);
  Show(record, true);
}

void JobTable::EnsureSaved(const std::string& id) {
  std::unique_lock lock(mutex_);
  const Entry entry = EntryOf(id);
  lock.unlock();
  if (!entry.saved) Save(entry.record);
}

void JobTable::SaveEnded() {
  std::vector<std::string> unsaved;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [sequence, entry] : by_sequence_) {
      if (!entry.saved && HasEnded(entry.record.job())) unsaved.push_back(entry.record.job().id());
    }
  }
  for (const std::string& id : unsaved) EnsureSaved(id);
}

fs::path JobTable::CheckpointPath(const std::string& id) const {
  return folder_ / CheckpointFile(id);
}

size_t JobTable::Count(v1::Job::State state) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::count(by_sequence_, state,
                            [](const auto& item) { return item.second.record.job().state(); });
}

void JobTable::Show(const store::JobRecord& record, bool saved) {
  const std::lock_guard lock(mutex_);
  sequences_[record.job().id()] = record.sequence();
  Entry& entry = by_sequence_[record.sequence()];
  entry.record = record;
  entry.saved = saved;
  ++entry.revision;
  changed_.notify_all();
}

void JobTable::ForgetOldest() {
  constexpr size_t kKept = 1000;
  std::vector<std::string> forgotten;
  {
    const std::lock_guard lock(mutex_);
    size_t ended = 0;
    for (auto at = by_sequence_.begin(); at != by_sequence_.end();) {
      const v1::Job& job = at->second.record.job();
      if (HasEnded(job) && ++ended > kKept) {
        forgotten.push_back(job.id());
        sequences_.erase(job.id());
        at = by_sequence_.erase(at);
      } else {
        ++at;
      }
    }
  }
  for (const std::string& id : forgotten) Discard(folder_ / id);
}

const JobTable::Entry& JobTable::EntryOf(const std::string& id) const {
  const auto found = sequences_.find(id);
  if (found == sequences_.end()) {
    FailWith({"NO_SUCH_JOB"}, ErrorKind::kNotFound, "there is no job {}", Quote(id));
  }
  return by_sequence_.at(found->second);
}

v1::Job JobTable::Get(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return EntryOf(id).record.job();
}

std::vector<store::JobRecord> JobTable::Find(
    const std::function<bool(const store::JobRecord&)>& wanted, size_t at_most,
    uint64_t before_sequence) const {
  const std::lock_guard lock(mutex_);
  std::vector<store::JobRecord> found;
  for (auto at = by_sequence_.upper_bound(before_sequence);
       at != by_sequence_.end() && found.size() < at_most; ++at) {
    if (wanted(at->second.record)) found.push_back(at->second.record);
  }
  return found;
}

std::optional<v1::Job> JobTable::AwaitChange(const std::string& id, uint64_t& revision,
                                             std::chrono::milliseconds timeout) const {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, timeout, [&] { return EntryOf(id).revision != revision; })) {
    return std::nullopt;
  }
  revision = EntryOf(id).revision;
  return EntryOf(id).record.job();
}

}  // namespace rbm::server
