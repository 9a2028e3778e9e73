#include "server/store/backup.h"

#include <map>

#include "core/base/error.h"
#include "core/io/checksum.h"
#include "core/io/file.h"
#include "server/store/layout.h"
#include "server/store/manifest.h"
#include "server/store/record_file.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

// The server never changes a file, but it replaces and deletes them. So a copy that fails is tried
// again, for as long as `anchor` is there.
void CopyUnlessDeleted(const fs::path& anchor, const std::function<void()>& copy) {
  constexpr int kMostTries = 100;
  for (int tries = 1; fs::exists(anchor); ++tries) {
    try {
      return copy();
    } catch (const Error& error) {
      if (tries == kMostTries || error.kind() == ErrorKind::kResourceExhausted) throw;
    }
  }
}

void CopyChecked(const fs::path& from, uint64_t checksum, const fs::path& to) {
  const MappedFile file(from);
  if (Checksum(file.bytes()) != checksum)
    Fail(ErrorKind::kDataLoss, "{} is damaged", from.string());
  WriteAtomically(to, file.bytes());
}

// `copied` holds the checksums of the versions that earlier tries have copied.
void CopyModel(const fs::path& from, const fs::path& to, std::map<int64_t, uint64_t>& copied) {
  store::Manifest manifest;
  ReadRecord(from / kManifestFile, manifest);
  // The next online update deletes this one, so it is read first.
  store::Trainer trainer;
  const std::string trainer_file = TrainerFile(manifest.trainer_version());
  if (manifest.trainer_version() != 0) ReadRecord(from / trainer_file, trainer);
  MakeFolder(to);
  for (const auto& [number, checksum] :
       std::map<int64_t, uint64_t>(manifest.checksums().begin(), manifest.checksums().end())) {
    if (copied[number] != checksum)
      CopyChecked(from / VersionFile(number), checksum, to / VersionFile(number));
    copied[number] = checksum;
  }
  if (manifest.trainer_version() != 0) WriteRecord(to / trainer_file, trainer);
  WriteRecord(to / kManifestFile, manifest);
}

template <typename Record>
void CopyRecord(const fs::path& from, const fs::path& to) {
  CopyUnlessDeleted(from, [&] {
    Record record;
    ReadRecord(from, record);
    WriteRecord(to, record);
  });
}

std::set<std::string> NamesIn(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (IsName(path.stem().native()) && !IsDraft(path)) names.insert(path.stem());
  }
  return names;
}

// Jobs go first. One that ends meanwhile takes its datasets with it, but leaves its version, which
// the restored job then finds.
void CopyAll(const fs::path& from, const fs::path& to) {
  for (const char* folder : {kJobsFolder, kDatasetsFolder, kModelsFolder}) MakeFolder(to / folder);
  for (const std::string& job : NamesIn(from / kJobsFolder)) {
    CopyRecord<store::JobRecord>(from / kJobsFolder / job, to / kJobsFolder / job);
    CopyRecord<store::JobCheckpoint>(from / kJobsFolder / CheckpointFile(job),
                                     to / kJobsFolder / CheckpointFile(job));
  }
  for (const std::string& name : NamesIn(from / kDatasetsFolder)) {
    CopyUnlessDeleted(from / kDatasetsFolder / RecordFile(name), [&] {
      store::DatasetRecord record;
      ReadRecord(from / kDatasetsFolder / RecordFile(name), record);
      CopyChecked(from / kDatasetsFolder / RowsFile(name), record.checksum(),
                  to / kDatasetsFolder / RowsFile(name));
      WriteRecord(to / kDatasetsFolder / RecordFile(name), record);
    });
  }
  for (const std::string& name : NamesIn(from / kModelsFolder)) {
    const fs::path copy = to / kModelsFolder / name;
    std::map<int64_t, uint64_t> copied;
    CopyUnlessDeleted(from / kModelsFolder / name,
                      [&] { CopyModel(from / kModelsFolder / name, copy, copied); });
    if (!fs::exists(copy / kManifestFile)) Discard(copy);
  }
  SyncFolder(to / kModelsFolder);
}

}  // namespace

void BackUp(const fs::path& data_dir, const fs::path& destination) {
  if (!fs::exists(data_dir / kModelsFolder))
    Reject("{} is no data directory; pass --data-dir", data_dir.string());
  if (fs::exists(destination)) Reject("{} exists already; name a new folder", destination.string());
  const fs::path target = (fs::absolute(destination) / "").parent_path();
  const fs::path draft = target.parent_path() / FreshName(".rbm").append(".draft");
  try {
    CopyAll(data_dir, draft);
    Rename(draft, target);
  } catch (...) {
    Discard(draft);
    throw;
  }
  SyncFolder(target.parent_path());
}

}  // namespace rbm::server
