#include "server/store/model_folder.h"

#include <charconv>

#include "core/base/checksum.h"
#include "core/base/error.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/manifest.h"
#include "server/store/record_file.h"
#include "server/store/set_aside.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kManifestAdvice =
    "the versions beside it are whole model files. Stop the server and copy a backup of the "
    "model's folder over it, and later versions are set aside for you to import; or move the "
    "folder out of the data directory and import them all";
constexpr std::string_view kNotInManifest =
    "the model's manifest does not name it; if it is a model file that you want, import it";

// The version that a file is named for, or 0.
int64_t NumberOf(const fs::path& file) {
  // No server has counted so far, and counting on from there could overflow.
  constexpr int64_t kImplausible = int64_t{1} << 48;
  const std::string name = file.filename();
  int64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number);
  const bool ours =
      name == VersionFile(number) || name == TrainerFile(number) || name == TombstoneFile(number);
  return ours && number > 0 && number < kImplausible ? number : 0;
}

bool IsTombstone(const fs::path& file) {
  return NumberOf(file) != 0 && file.filename() == TombstoneFile(NumberOf(file));
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool HasChecksum(const fs::path& file, uint64_t checksum) try {
  return Checksum(MappedFile(file).bytes()) == checksum;
} catch (const Error&) {
  return false;
}

std::vector<fs::path> FilesIn(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator files(folder, error);
  if (error) Fail(ErrorKind::kInternal, "cannot list {}: {}", folder.string(), error.message());
  return {begin(files), end(files)};
}

}  // namespace

store::Manifest ModelFolder::ParseManifest(std::string_view bytes) const {
  store::Manifest manifest;
  ParseRecord(bytes, path_ / kManifestFile, manifest, kManifestAdvice);
  return manifest;
}

store::Manifest ModelFolder::ReadManifest() const {
  store::Manifest manifest = ParseManifest(MappedFile(path_ / kManifestFile).bytes());
  for (const fs::path& file : FilesIn(path_)) {
    if (IsTombstone(file) && NumberOf(file) != manifest.current())
      EraseVersion(manifest, NumberOf(file));
  }
  return manifest;
}

bool ModelFolder::HasTombstone(int64_t number) const {
  return Exists(path_ / TombstoneFile(number));
}

bool ModelFolder::IsLeftover(const fs::path& file, const store::Manifest& manifest) const {
  const int64_t number = NumberOf(file);
  if (number == 0) return false;
  if (Exists(path_ / PendingFile(number)) || HasTombstone(number)) return true;
  if (file.filename() == TrainerFile(number)) return number == manifest.dropped_trainer();
  const auto dropped = manifest.dropped_versions().find(number);
  return dropped != manifest.dropped_versions().end() && HasChecksum(file, dropped->second);
}

store::Manifest ModelFolder::Recover() const {
  store::Manifest manifest = ReadManifest();
  // An earlier manifest, which names other files, must not come back after they are gone.
  SyncFolder(path_);
  const std::set<std::string> named = FilesNamedBy(manifest);
  std::vector<fs::path> drafts;
  std::vector<fs::path> tombstones;
  std::vector<fs::path> unknown;
  int64_t last_number = manifest.last_number();
  for (const fs::path& file : FilesIn(path_)) {
    if (named.contains(file.filename())) continue;
    if (IsDraft(file)) {
      drafts.push_back(file);
    } else if (!IsTombstone(file) && IsLeftover(file, manifest)) {
      Discard(file);
    } else if (NumberOf(file) != 0 || file.extension() == ".safetensors") {
      (IsTombstone(file) ? tombstones : unknown).push_back(file);
      last_number = std::max(last_number, NumberOf(file));
    }
  }
  // They go after the files of which they are the proof.
  for (const fs::path& draft : drafts) Discard(draft);

  if (last_number != manifest.last_number() || !tombstones.empty()) {
    manifest.set_last_number(last_number);
    try {
      WriteRecord(path_ / kManifestFile, manifest);
    } catch (const Error& error) {
      // The files stay, and tell the next start the same.
      Log(Level::kWarning, fmt::format("{} keeps files that its manifest does not name: {}",
                                       path_.string(), error.what()));
      return manifest;
    }
  }
  for (const fs::path& tombstone : tombstones) Discard(tombstone);
  for (const fs::path& file : unknown) SetAsideOrLeave(data_dir(), file, kNotInManifest);
  return manifest;
}

void ModelFolder::MakeWayFor(int64_t number) const {
  for (const std::string& file : {VersionFile(number), TrainerFile(number), TombstoneFile(number)})
    SetAside(data_dir(), path_ / file, kNotInManifest);
}

void ModelFolder::SetAsideOthersFiles(const store::Manifest* manifest) const {
  std::error_code ignored;
  // Deleting a link, or a file in a folder's place, takes nothing else with it.
  if (!fs::is_directory(fs::symlink_status(path_, ignored))) return;
  const auto named = manifest != nullptr ? FilesNamedBy(*manifest) : std::set<std::string>();
  for (const fs::path& file : FilesIn(path_)) {
    const bool ours = file.filename() == kManifestFile || IsDraft(file) || IsTombstone(file) ||
                      (manifest != nullptr ? named.contains(file.filename()) : NumberOf(file) != 0);
    if (!ours) SetAside(data_dir(), file, "it is no part of the model that is being deleted");
  }
}

void ModelFolder::DiscardVersion(int64_t number) const {
  Discard(path_ / VersionFile(number));
  Discard(path_ / TrainerFile(number));
}

void ModelFolder::DiscardDropped(const store::Manifest& manifest) const {
  for (const auto& [number, checksum] : manifest.dropped_versions())
    Discard(path_ / VersionFile(number));
  if (manifest.dropped_trainer() != 0) Discard(path_ / TrainerFile(manifest.dropped_trainer()));
}

}  // namespace rbm::server
