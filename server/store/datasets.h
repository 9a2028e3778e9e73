#pragma once

#include <map>
#include <mutex>

#include "core/model/columns.h"
#include "server/store/name_locks.h"
#include "server/store/row_file.h"
#include "store/records.pb.h"

namespace rbm::server {

struct OpenDataset {
  std::unique_ptr<MappedRows> file;
  // As uploaded: the names and the image shape.
  Columns columns;
};

// The datasets of a data directory. Thread-safe.
class Datasets {
 public:
  class Upload;

  // Clears away whatever an interrupted upload left behind.
  explicit Datasets(std::filesystem::path folder);

  // Checks the rows against their checksum. They stay readable even if the dataset is deleted.
  OpenDataset Open(const std::string& name) const;
  // Up to `count` datasets whose names come after `after`.
  std::vector<v1::Dataset> List(const std::string& after, size_t count) const;
  void Delete(const std::string& name);

  // For rows that are derived from a dataset and never committed.
  RowFileWriter Scratch(size_t cols) const { return {folder_ / "scratch", cols}; }

 private:
  store::DatasetRecord Find(const std::string& name) const;
  // Returns the name, or throws if it is bad or taken.
  std::string Unused(const std::string& name) const;
  std::filesystem::path RowsPath(const std::string& name) const {
    return folder_ / (name + ".rows");
  }
  std::filesystem::path RecordPath(const std::string& name) const {
    return folder_ / (name + ".record");
  }

  const std::filesystem::path folder_;
  NameLocks writers_;
  mutable std::mutex mutex_;
  std::map<std::string, store::DatasetRecord> records_;
};

// A dataset on its way in. It leaves nothing behind unless it is committed.
class Datasets::Upload {
 public:
  // An empty name is made up.
  Upload(Datasets& datasets, const std::string& name, Columns columns, size_t cols);

  void Append(RowsView rows);
  v1::Dataset Commit();

 private:
  Datasets& datasets_;
  std::string name_;
  Columns columns_;
  RowFileWriter writer_;
};

}  // namespace rbm::server
