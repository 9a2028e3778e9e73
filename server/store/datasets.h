#pragma once

#include <chrono>
#include <map>
#include <mutex>

#include "core/base/execution.h"
#include "core/base/file.h"
#include "core/table/inference/column_inference.h"
#include "server/ops/budget.h"
#include "server/store/layout.h"
#include "server/store/name_locks.h"
#include "store/records.pb.h"

namespace rbm::server {

// A dataset's cells, as they were uploaded. They stay readable even if the dataset is deleted.
class OpenDataset {
 public:
  OpenDataset(const std::filesystem::path& path, const store::DatasetRecord& record);

  // Throws kDataLoss unless the file has its checksum.
  void Verify() const;

  // Borrows the dataset and the execution.
  Table AsTable(const Execution& execution) const;

 private:
  MappedFile file_;
  v1::Dataset dataset_;
  TableHead head_;
  uint64_t checksum_;
};

// The datasets of a data directory. Each is a record, and a file of Matrix messages with their
// lengths before them. Thread-safe.
class Datasets {
 public:
  class Upload;

  // Clears away whatever an interrupted upload or deletion left behind, and sets aside other
  // rows that have no record.
  Datasets(std::filesystem::path folder, size_t most_bytes);

  Budget& disk() { return disk_; }

  // Also the place for scratch files.
  const std::filesystem::path& folder() const { return folder_; }

  // Throws kNotFound if there is none.
  v1::Dataset Find(const std::string& name) const;
  std::unique_ptr<OpenDataset> Open(const std::string& name) const;
  // Of its cells and all that bears on reading them, but not of its name or age.
  uint64_t Fingerprint(const std::string& name) const;
  // The temporary ones that were uploaded before that time.
  std::vector<std::string> TemporaryBefore(std::chrono::system_clock::time_point time) const;
  // Up to `count` datasets whose names come after `after`.
  std::vector<v1::Dataset> List(const std::string& after, size_t count) const;
  void Delete(const std::string& name);

 private:
  void ClearAwayIfOrphaned(const std::filesystem::path& file) const;
  // Needs the name's lock.
  store::DatasetRecord RecordOf(const std::string& name) const;
  // Returns the name, or throws if it is bad or taken.
  std::string Unused(const std::string& name) const;
  std::filesystem::path RowsPath(const std::string& name) const { return folder_ / RowsFile(name); }
  std::filesystem::path RecordPath(const std::string& name) const {
    return folder_ / RecordFile(name);
  }

  const std::filesystem::path folder_;
  Budget disk_;
  mutable NameLocks writers_;
  mutable std::mutex mutex_;
  std::map<std::string, v1::Dataset> records_;
  // The disk that they take.
  Budget::Share stored_{disk_};
};

// A dataset on its way in. It leaves nothing behind unless it is committed.
class Datasets::Upload {
 public:
  // An empty name is made up.
  Upload(Datasets& datasets, const std::string& name, TableHead head, v1::TableTraits traits);

  void Append(const v1::Matrix& chunk, const Execution& execution);
  v1::Dataset Commit(bool temporary = false);

 private:
  void CheckFinite(const CellsView& cells) const;

  Datasets& datasets_;
  std::string name_;
  TableHead head_;
  v1::TableTraits traits_;
  AtomicFile file_;
  Budget::Share disk_;
  size_t rows_ = 0;
};

}  // namespace rbm::server
