#include "server/store/backup.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <map>

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "server/store/layout.h"
#include "server/store/manifest.h"
#include "server/store/model_folder.h"
#include "server/store/record_file.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

using Faults = std::vector<std::string>;

// The server never changes a file, but it replaces and deletes them. So a copy that fails is tried
// again, for as long as the first of its `sources` is there. If it keeps failing, they are damaged,
// and are copied into `folder` as they are.
void CopyUnlessDeleted(const std::vector<fs::path>& sources, const fs::path& folder, Faults& faults,
                       const std::function<void()>& copy) {
  for (int patience = 100; fs::exists(sources[0]);) {
    try {
      return copy();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kResourceExhausted) throw;
      if ((patience -= error.kind() == ErrorKind::kDataLoss ? 40 : 1) > 0) continue;
      faults.emplace_back(error.what());
    }
    for (const fs::path& source : sources) {
      if (fs::exists(source))
        fs::copy(source, folder / source.filename(),
                 fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    }
    return sync();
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
  const store::Manifest manifest = ModelFolder(from).ReadManifest();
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
  for (const auto& [number, checksum] : copied) {
    if (FindVersion(manifest, number) == nullptr) ModelFolder(to).DiscardVersion(number);
  }
  if (manifest.trainer_version() != 0) WriteRecord(to / trainer_file, trainer);
  WriteRecord(to / kManifestFile, manifest);
}

template <typename Record>
void CopyRecord(const fs::path& from, const fs::path& to, Faults& faults) {
  CopyUnlessDeleted({from}, to.parent_path(), faults, [&] {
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
void CopyAll(const fs::path& from, const fs::path& to, Faults& faults) {
  for (const char* folder : {kJobsFolder, kDatasetsFolder, kModelsFolder}) MakeFolder(to / folder);
  for (const std::string& job : NamesIn(from / kJobsFolder)) {
    CopyRecord<store::JobRecord>(from / kJobsFolder / job, to / kJobsFolder / job, faults);
    CopyRecord<store::JobCheckpoint>(from / kJobsFolder / CheckpointFile(job),
                                     to / kJobsFolder / CheckpointFile(job), faults);
  }
  for (const std::string& name : NamesIn(from / kDatasetsFolder)) {
    CopyUnlessDeleted(
        {from / kDatasetsFolder / RecordFile(name), from / kDatasetsFolder / RowsFile(name)},
        to / kDatasetsFolder, faults, [&] {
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
    const size_t earlier_faults = faults.size();
    CopyUnlessDeleted({from / kModelsFolder / name}, to / kModelsFolder, faults,
                      [&] { CopyModel(from / kModelsFolder / name, copy, copied); });
    if (faults.size() == earlier_faults && !fs::exists(copy / kManifestFile)) Discard(copy);
  }
  SyncFolder(to / kModelsFolder);
  // They may be the only copies of versions, and nothing says what their checksums should be.
  if (fs::exists(from / kSetAsideFolder)) {
    fs::copy(from / kSetAsideFolder, to / kSetAsideFolder,
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    sync();
  }
}

}  // namespace

void BackUp(const fs::path& data_dir, const fs::path& destination) {
  if (!fs::exists(data_dir / kModelsFolder))
    Reject("{} is no data directory; pass --data-dir", data_dir.string());
  if (fs::exists(destination)) Reject("{} exists already; name a new folder", destination.string());
  const fs::path target = (fs::absolute(destination) / "").parent_path();
  const fs::path draft = target.parent_path() / FreshName(".rbm").append(".draft");
  Faults faults;
  try {
    CopyAll(data_dir, draft, faults);
    Rename(draft, target);
  } catch (...) {
    Discard(draft);
    throw;
  }
  SyncFolder(target.parent_path());
  if (!faults.empty())
    Fail(ErrorKind::kDataLoss, "the backup is in {}, with damaged files copied as they are: {}",
         target.string(), fmt::join(faults, "; "));
}

}  // namespace rbm::server
