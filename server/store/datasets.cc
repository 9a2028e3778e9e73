#include "server/store/datasets.h"

#include <array>
#include <cmath>
#include <cstring>

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "proto/wire/columns.h"
#include "proto/wire/matrix_reader.h"
#include "proto/wire/matrix_writer.h"
#include "server/ops/log.h"
#include "server/store/names.h"
#include "server/store/record_file.h"
#include "server/store/set_aside.h"

namespace rbm::server {

namespace fs = std::filesystem;

// What two files take at least. It also bounds the number of datasets.
constexpr size_t kBytesOfFiles = 8192;

constexpr std::string_view kUploadAgain = "delete it and upload it again";
constexpr std::string_view kNotADataset =
    "the server knows no such dataset; to use it, stop the server and put both its .rows and its "
    ".record back";

OpenDataset::OpenDataset(const fs::path& path, const store::DatasetRecord& record)
    : file_(path),
      dataset_(record.dataset()),
      head_{dataset_.columns(),
            {record.column_names().begin(), record.column_names().end()},
            record.unseen_as_missing()},
      checksum_(record.checksum()) {}

void OpenDataset::Verify() const {
  if (Checksum(file_.bytes()) != checksum_) {
    Fail(ErrorKind::kDataLoss, "the dataset {} is damaged; {}", dataset_.name(), kUploadAgain);
  }
}

Table OpenDataset::AsTable(const Execution& execution) const {
  const auto scan = [this, &execution](const auto& visit) {
    v1::Matrix block;
    size_t first_row = 0;
    for (std::string_view rest = file_.bytes(); !rest.empty(); first_row += block.rows()) {
      execution.ThrowIfCancelled();
      uint32_t length = 0;
      std::memcpy(&length, rest.data(), sizeof(length));
      if (!block.ParseFromArray(rest.data() + sizeof(length), static_cast<int>(length))) {
        Fail(ErrorKind::kDataLoss, "the dataset {} cannot be read", dataset_.name());
      }
      rest.remove_prefix(sizeof(length) + length);
      visit(wire::MatrixReader(block).Read(0, block.rows()), first_row);
    }
  };
  const v1::TableTraits& traits = dataset_.traits();
  return {head_,
          dataset_.rows(),
          scan,
          {wire::FromMessage(traits.image()), wire::ZeroBasedIn(traits), traits.aligned()}};
}

Datasets::Datasets(fs::path folder, size_t most_bytes)
    : folder_(std::move(folder)), disk_(most_bytes, "disk", "max_dataset_disk") {
  MakeFolder(folder_);
  SyncFolder(folder_);
  const std::vector<fs::path> files(fs::directory_iterator(folder_), {});
  // A draft is the proof that rows are a leftover, so it goes after them.
  for (const fs::path& path : files) ClearAwayIfOrphaned(path);
  for (const fs::path& path : files) {
    const std::string name = path.stem();
    if (IsDraft(path)) Discard(path);
    if (path != RecordPath(name)) continue;
    store::DatasetRecord record;
    try {
      ReadRecord(path, record, kUploadAgain);
    } catch (const Error& error) {
      // Listed without rows, so that it can be deleted.
      Log(Level::kError, fmt::format("the dataset {} cannot be used: {}", name, error.what()),
          {{"dataset", name}});
      record.Clear();
    }
    (records_[name] = record.dataset()).set_name(name);
    stored_.Force(record.dataset().size_bytes() + kBytesOfFiles);
  }
}

void Datasets::ClearAwayIfOrphaned(const fs::path& file) const {
  const std::string name = file.stem();
  if (file != RowsPath(name) || fs::exists(RecordPath(name))) return;
  if (IsName(name) && fs::exists(folder_ / PendingFile(name))) return Discard(file);
  SetAsideOrLeave(folder_.parent_path(), file, kNotADataset);
}

v1::Dataset Datasets::Find(const std::string& name) const {
  CheckName("dataset", name);
  const std::lock_guard lock(mutex_);
  const auto found = records_.find(name);
  if (found == records_.end()) {
    FailWith({"NO_SUCH_DATASET"}, ErrorKind::kNotFound, "there is no dataset {}", name);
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

store::DatasetRecord Datasets::RecordOf(const std::string& name) const {
  Find(name);
  store::DatasetRecord record;
  ReadRecord(RecordPath(name), record, kUploadAgain);
  return record;
}

std::unique_ptr<OpenDataset> Datasets::Open(const std::string& name) const {
  std::unique_ptr<OpenDataset> dataset;
  {
    const NameLocks::Guard guard(writers_, name);
    dataset = std::make_unique<OpenDataset>(RowsPath(name), RecordOf(name));
  }
  // This reads the whole file, for which no deletion should wait.
  dataset->Verify();
  return dataset;
}

uint64_t Datasets::Fingerprint(const std::string& name) const {
  const NameLocks::Guard guard(writers_, name);
  const store::DatasetRecord record = RecordOf(name);
  const v1::TableTraits& traits = record.dataset().traits();
  uint64_t sum = Checksum(fmt::format("{} {} {} {} {}", wire::FromMessage(traits.image()).Text(),
                                      traits.image().channels_first(), traits.aligned(),
                                      traits.zero_based(), record.unseen_as_missing()),
                          record.checksum());
  for (const std::string& column : record.column_names()) sum = Checksum(column, sum);
  return sum;
}

std::vector<std::string> Datasets::TemporaryBefore(
    std::chrono::system_clock::time_point time) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, dataset] : records_) {
    if (dataset.temporary() &&
        dataset.create_time().seconds() < std::chrono::system_clock::to_time_t(time))
      names.push_back(name);
  }
  return names;
}

std::vector<v1::Dataset> Datasets::List(const std::string& after, size_t count) const {
  const std::lock_guard lock(mutex_);
  std::vector<v1::Dataset> datasets;
  for (auto at = records_.upper_bound(after); at != records_.end() && datasets.size() < count;
       ++at) {
    datasets.push_back(at->second);
  }
  return datasets;
}

void Datasets::Delete(const std::string& name) {
  const NameLocks::Guard guard(writers_, name);
  const size_t bytes = Find(name).size_bytes() + kBytesOfFiles;
  const auto forget = [&] {
    const std::lock_guard lock(mutex_);
    records_.erase(name);
    stored_.ShrinkTo(stored_.bytes() - bytes);
  };
  const fs::path limbo = folder_ / PendingFile(name);
  Rename(RecordPath(name), limbo);
  try {
    SyncFolder(folder_);
  } catch (const Error&) {
    try {
      Rename(limbo, RecordPath(name));
    } catch (const Error&) {
      // The rows stay until the next start, since a power cut may yet bring the record back.
      forget();
    }
    throw;
  }
  forget();
  Discard(RowsPath(name));
  Discard(limbo);
}

Datasets::Upload::Upload(Datasets& datasets, const std::string& name, TableHead head,
                         v1::TableTraits traits)
    : datasets_(datasets),
      name_(datasets.Unused(name.empty() ? FreshName("data") : name)),
      head_(std::move(head)),
      traits_(std::move(traits)),
      file_(datasets.RowsPath(name_)),
      disk_(datasets.disk_) {}

void Datasets::Upload::Append(const v1::Matrix& chunk, const Execution& execution) {
  wire::MatrixReader reader(chunk);
  if (reader.cols() != head_.width) {
    Reject("row {} has {} columns, but the earlier rows have {}", rows_ + 1, reader.cols(),
           head_.width);
  }
  if (!chunk.column_names().empty() && !std::ranges::equal(chunk.column_names(), head_.names)) {
    Reject("row {} has other column names than the earlier rows", rows_ + 1);
  }
  if (rows_ + reader.rows() > UINT32_MAX)
    Fail(ErrorKind::kResourceExhausted, "a dataset has at most {} rows", UINT32_MAX);
  // A block must fit in a message even as floats and codes.
  const size_t block_rows = std::min(RowsPerBlock(head_.width), (size_t{4} << 20) / head_.width);
  ForEachBlock(reader.rows(), block_rows, [&](size_t first, size_t count) {
    execution.ThrowIfCancelled();
    const CellsView cells = reader.Read(first, count);
    CheckFinite(cells);
    const std::string block = wire::Pack(cells).SerializeAsString();
    disk_.Add(sizeof(uint32_t) + block.size(), "the dataset");
    file_.file().Write(std::string(BytesOf(std::array{static_cast<uint32_t>(block.size())})) +
                       block);
    rows_ += count;
  });
}

void Datasets::Upload::CheckFinite(const CellsView& cells) const {
  // Such a table may well have a column that will not be used. The others are checked in training.
  if (cells.has_text()) return;
  const auto check = [this](size_t r, size_t c, float value) {
    if (std::isinf(value))
      RejectCell("BAD_CELL", rows_ + r, c, head_.names,
                 fmt::format("{} is not a finite number", value));
  };
  cells.sparse.ForEach(check);
  const ConstMatrixView floats = cells.numbers.floats();
  for (size_t r = 0; r < floats.rows; ++r) {
    for (size_t c = 0; c < floats.cols; ++c) check(r, c, floats.row(r)[c]);
  }
}

v1::Dataset Datasets::Upload::Commit(bool temporary) {
  store::DatasetRecord record;
  record.set_checksum(Checksum(MappedFile(file_.file()).bytes()));
  record.mutable_column_names()->Add(head_.names.begin(), head_.names.end());
  record.set_unseen_as_missing(head_.unseen_is_missing);
  v1::Dataset& dataset = *record.mutable_dataset();
  dataset.set_name(name_);
  dataset.set_rows(rows_);
  dataset.set_temporary(temporary);
  dataset.set_columns(head_.width);
  disk_.Add(record.ByteSizeLong() + kBytesOfFiles, "the dataset");
  dataset.set_size_bytes(disk_.bytes() - kBytesOfFiles);
  *dataset.mutable_traits() = traits_;
  dataset.DiscardUnknownFields();
  *dataset.mutable_create_time() = Now();

  const NameLocks::Guard guard(datasets_.writers_, name_);
  datasets_.Unused(name_);
  for (const fs::path& path : {datasets_.RowsPath(name_), datasets_.RecordPath(name_)})
    SetAside(datasets_.folder_.parent_path(), path, kNotADataset);
  PendingRecord pending(datasets_.folder_ / PendingFile(name_));
  try {
    file_.Commit();
    pending.Commit(datasets_.RecordPath(name_), record);
  } catch (const Error&) {
    Discard(datasets_.RecordPath(name_));
    Discard(datasets_.RowsPath(name_));
    throw;
  }
  const std::lock_guard lock(datasets_.mutex_);
  datasets_.stored_.Force(disk_.bytes());
  disk_.ShrinkTo(0);
  datasets_.records_[name_] = dataset;
  return dataset;
}

}  // namespace rbm::server
