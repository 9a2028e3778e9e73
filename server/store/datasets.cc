#include "server/store/datasets.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <limits>

#include "core/base/error.h"
#include "core/io/checksum.h"
#include "core/kernels/packing.h"
#include "server/store/names.h"
#include "server/store/record_file.h"

namespace rbm::server {

namespace fs = std::filesystem;

Datasets::Datasets(fs::path folder) : folder_(std::move(folder)) {
  MakeFolder(folder_);
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    const std::string name = path.stem();
    if (IsDraft(path) || (path == RowsPath(name) && !fs::exists(RecordPath(name)))) Discard(path);
    if (path != RecordPath(name)) continue;
    store::DatasetRecord& record = records_[name];
    try {
      ReadRecord(path, record);
    } catch (const Error& error) {
      // Listed without rows, so that it can be deleted.
      spdlog::error("the dataset {} cannot be used: {}", name, error.what());
      record.Clear();
    }
    record.mutable_dataset()->set_name(name);
  }
}

store::DatasetRecord Datasets::Find(const std::string& name) const {
  CheckName("dataset", name);
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(name);
  if (found == records_.end()) {
    Fail(ErrorKind::kNotFound, "there is no dataset {}; `rbm datasets` shows those that exist",
         name);
  }
  return found->second;
}

std::string Datasets::Unused(const std::string& name) const {
  CheckName("dataset", name);
  const std::lock_guard lock(mutex_);
  if (records_.contains(name)) {
    Fail(ErrorKind::kAlreadyExists, "there is a dataset {} already; delete it or pick another name",
         name);
  }
  return name;
}

OpenDataset Datasets::Open(const std::string& name) const {
  const store::DatasetRecord record = Find(name);
  const v1::Dataset& dataset = record.dataset();
  auto file = std::make_unique<MappedRows>(File(RowsPath(name), O_RDONLY), dataset.rows(),
                                           dataset.columns(), dataset.binary());
  if (Checksum(file->bytes()) != record.checksum()) {
    Fail(ErrorKind::kDataLoss, "the dataset {} is damaged; delete it and upload it again", name);
  }
  return {std::move(file),
          {.names = {record.column_names().begin(), record.column_names().end()},
           .image = {dataset.image().height(), dataset.image().width()}}};
}

std::vector<v1::Dataset> Datasets::List(const std::string& after, size_t count) const {
  const std::lock_guard lock(mutex_);
  std::vector<v1::Dataset> datasets;
  for (auto at = records_.upper_bound(after); at != records_.end() && datasets.size() < count;
       ++at) {
    datasets.push_back(at->second.dataset());
  }
  return datasets;
}

void Datasets::Delete(const std::string& name) {
  const NameLocks::Guard guard(writers_, name);
  Find(name);
  if (unlink(RecordPath(name).c_str()) != 0) FailWithErrno("delete", RecordPath(name).native());
  {
    const std::lock_guard lock(mutex_);
    records_.erase(name);
  }
  SyncFolder(folder_);
  Discard(RowsPath(name));
}

Datasets::Upload::Upload(Datasets& datasets, const std::string& name, Columns columns, size_t cols)
    : datasets_(datasets),
      name_(datasets.Unused(name.empty() ? FreshName("data") : name)),
      columns_(std::move(columns)),
      writer_(datasets.RowsPath(name_), cols) {
  CheckColumns(columns_, cols);
}

void Datasets::Upload::Append(RowsView rows) {
  if (rows.cols() != writer_.cols()) {
    Reject("row {} has {} columns, but the earlier rows have {}", writer_.rows() + 1, rows.cols(),
           writer_.cols());
  }
  if (writer_.rows() + rows.rows() > UINT32_MAX) {
    Fail(ErrorKind::kResourceExhausted, "a dataset has at most {} rows", UINT32_MAX);
  }
  constexpr float kLargest = std::numeric_limits<float>::max();
  for (size_t r = 0; r < rows.rows() && !rows.packed(); ++r) {
    if (const auto column = FindOutside(rows.floats().row(r), -kLargest, kLargest)) {
      Reject("{}: {} is not a finite number", CellName(writer_.rows() + r, *column, columns_.names),
             rows.At(r, *column));
    }
  }
  writer_.Append(rows);
}

v1::Dataset Datasets::Upload::Commit() {
  const std::unique_ptr<MappedRows> written = writer_.Map();
  store::DatasetRecord record;
  record.set_checksum(Checksum(written->bytes()));
  record.mutable_column_names()->Add(columns_.names.begin(), columns_.names.end());
  v1::Dataset& dataset = *record.mutable_dataset();
  dataset.set_name(name_);
  dataset.set_rows(writer_.rows());
  dataset.set_columns(writer_.cols());
  dataset.set_binary(writer_.binary());
  dataset.set_size_bytes(written->bytes().size());
  *dataset.mutable_create_time() = Now();
  if (columns_.image != ImageShape{}) {
    dataset.mutable_image()->set_height(columns_.image.height);
    dataset.mutable_image()->set_width(columns_.image.width);
  }

  const NameLocks::Guard guard(datasets_.writers_, name_);
  datasets_.Unused(name_);
  writer_.Commit();
  WriteRecord(datasets_.RecordPath(name_), record);
  const std::lock_guard lock(datasets_.mutex_);
  datasets_.records_[name_] = record;
  return dataset;
}

}  // namespace rbm::server
