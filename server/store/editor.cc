#include <fcntl.h>
#include <sys/stat.h>

#include "core/base/random.h"
#include "core/io/checksum.h"
#include "core/io/file.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/model_folder.h"
#include "server/store/model_memory.h"
#include "server/store/record_file.h"
#include "server/store/registry.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

// A model's folder has such a name while it is being made or deleted.
constexpr const char* kLimbo = ".draft";

ino_t InodeOf(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

std::string CheckedName(std::string name) {
  CheckName("model", name);
  return name;
}

// Throws unless the server, when it is otherwise idle, can load and export the version.
std::string FileOf(const NewVersion& version, Budget& memory) {
  // A preloaded one may well fill the memory, and whoever configured it has its file.
  if (!version.preloaded_checksum) {
    memory.RequireRoomEver(MemoryToHold(version.file) + MemoryToExport(version.file),
                           "holding and exporting the model");
  }
  // Hours of training must not be lost because the server is busy at this moment.
  Budget::Share description(memory);
  const size_t bytes = MemoryToDescribe(version.file.model.columns);
  if (!description.TryToAdd(bytes)) description.Force(bytes);
  std::string file = SerializeModel(version.file.model, version.file.training);
  memory.RequireRoomEver(MemoryToParseModel(file), "loading the model");
  return file;
}

}  // namespace

Registry::Editor::Editor(Registry& registry, std::string name, const Execution& execution)
    : registry_(registry),
      name_(CheckedName(std::move(name))),
      guard_(registry.editors_, name_, execution) {}

bool Registry::Editor::exists() const {
  const std::lock_guard lock(registry_.mutex_);
  return registry_.entries_.contains(name_);
}

size_t Registry::Editor::PreloadedBytes() const {
  const std::lock_guard lock(registry_.mutex_);
  const auto current = registry_.FindLoaded(Reference(name_));
  return current && registry_.IsKept(*current) ? current->memory.bytes() : 0;
}

std::optional<store::Trainer> Registry::Editor::Trainer() const {
  const auto manifest = registry_.Manifest(name_);
  if (manifest->trainer_version() != manifest->current()) return std::nullopt;
  store::Trainer trainer;
  ReadRecord(registry_.folder_ / name_ / TrainerFile(manifest->current()), trainer);
  return trainer;
}

std::optional<store::Receipt> Registry::Editor::Earlier(const store::Receipt& request) const {
  CheckRequestId(request.request_id());
  if (!exists()) return std::nullopt;
  const store::Receipt* receipt = FindReceipt(StoredReceipts(), request);
  return receipt != nullptr ? std::optional(*receipt) : std::nullopt;
}

const Receipts& Registry::Editor::StoredReceipts() const {
  if (receipts_) return *receipts_;
  // Throws if the model is not served.
  registry_.Manifest(name_);
  const fs::path folder = registry_.folder_ / name_;
  store::Manifest stored;
  try {
    stored = ModelFolder(folder).ParseManifest(MappedFile(folder / kManifestFile).bytes());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDataLoss && InodeOf(folder / kManifestFile) != 0) throw;
    // All else that it held is in memory, and the next change writes it anew.
    Log(Level::kError,
        fmt::format("the manifest of {} is damaged, and its request ids are forgotten", name_),
        {{"model", name_}});
  }
  return receipts_.emplace(TakeReceipts(stored));
}

void Registry::Editor::Complete(store::Manifest& manifest) const {
  *manifest.mutable_receipts() = StoredReceipts();
  Prune(manifest, registry_.Held(name_, Clock::now()));
  NoteDropped(*registry_.Manifest(name_), manifest);
}

int64_t Registry::Editor::Publish(NewVersion version) {
  const bool is_new = !exists();
  store::Manifest manifest = is_new ? store::Manifest() : Manifest();
  if (is_new) manifest.set_incarnation(FreshSeed());
  const Model& model = version.file.model;
  version.origin.set_kind(static_cast<v1::ModelKind>(model.kind));
  version.origin.set_visible_units(model.visible().size());
  for (size_t layer = 1; layer <= model.depth(); ++layer) {
    const Layer& hidden = model.hidden(layer);
    version.origin.add_hidden_layers(hidden.size());
    version.origin.set_hidden_units(hidden.size());
    version.origin.set_hidden_type(static_cast<v1::HiddenType>(hidden.AllGroups()[0].type));
  }
  *version.origin.mutable_create_time() = Now();
  const int64_t number = AddVersion(manifest, version.origin);
  if (version.trainer) manifest.set_trainer_version(number);

  if (version.preloaded_checksum) manifest.set_preloaded_checksum(*version.preloaded_checksum);
  std::string file = FileOf(version, registry_.memory_);
  (*manifest.mutable_checksums())[number] = Checksum(file);
  if (!is_new) Complete(manifest);
  version.receipt.set_version(number);
  AddReceipt(manifest, version.receipt);

  const auto write_files = [&](const fs::path& folder) {
    WriteAtomically(folder / VersionFile(number), std::exchange(file, {}));
    if (version.trainer) WriteRecord(folder / TrainerFile(number), *version.trainer);
  };
  if (is_new) {
    Create(write_files, manifest);
  } else {
    const fs::path folder = registry_.folder_ / name_;
    ModelFolder(folder).MakeWayFor(number);
    PendingRecord pending(folder / PendingFile(number));
    ReplaceManifest(
        [&](const fs::path& path) {
          write_files(folder);
          pending.Commit(path, manifest);
        },
        number);
  }

  auto snapshot =
      std::make_shared<Snapshot>(Snapshot{std::move(version.file), name_, manifest.incarnation(),
                                          number, Budget::Share(registry_.memory_)});
  if (!snapshot->memory.TryToAdd(MemoryToHold(*snapshot))) snapshot = nullptr;
  Install(std::move(manifest), std::move(snapshot));
  Log(Level::kInfo, fmt::format("published {}@{}", name_, number),
      {{"model", name_}, {"version", number}});
  return number;
}

// The folder gets its name last, so a named folder without a manifest is damage and never a
// leftover.
void Registry::Editor::Create(const std::function<void(const fs::path&)>& write_files,
                              const store::Manifest& manifest) {
  const fs::path folder = registry_.folder_ / name_;
  const fs::path limbo = registry_.folder_ / FreshName(name_).append(kLimbo);
  try {
    MakeFolder(limbo);
    write_files(limbo);
    WriteRecord(limbo / kManifestFile, manifest);
    Rename(limbo, folder);
  } catch (const Error&) {
    Discard(limbo);
    throw;
  }
  try {
    SyncFolder(registry_.folder_);
  } catch (const Error&) {
    Undo([&] {
      Rename(folder, limbo);
      SyncFolder(registry_.folder_);
      Discard(limbo);
    });
    throw;
  }
}

void Registry::Editor::ReplaceManifest(const std::function<void(const fs::path&)>& write,
                                       int64_t added) {
  const fs::path path = registry_.folder_ / name_ / kManifestFile;
  const ino_t before = InodeOf(path);
  try {
    write(path);
  } catch (const Error&) {
    Undo([&] {
      // Most failures come before the old one is replaced, and would fail this too.
      if (InodeOf(path) != before) {
        store::Manifest old = Manifest();
        *old.mutable_receipts() = StoredReceipts();
        WriteRecord(path, old);
      }
      if (added != 0) ModelFolder(path.parent_path()).DiscardVersion(added);
    });
    throw;
  }
}

void Registry::Editor::Undo(const std::function<void()>& undo) try {
  undo();
} catch (const Error& error) {
  Log(Level::kError, fmt::format("cannot take back a change to {}: {}", name_, error.what()),
      {{"model", name_}});
  receipts_.reset();
  std::error_code ignored;
  if (fs::exists(registry_.folder_ / name_, ignored)) registry_.Open(name_);
}

void Registry::Editor::Commit(store::Manifest manifest) {
  Complete(manifest);
  ReplaceManifest([&](const fs::path& path) { WriteRecord(path, manifest); }, 0);
  Install(std::move(manifest), nullptr);
}

void Registry::Editor::Install(store::Manifest manifest, std::shared_ptr<const Snapshot> added) {
  receipts_ = TakeReceipts(manifest);
  const auto installed = std::make_shared<const store::Manifest>(std::move(manifest));
  {
    const std::lock_guard lock(registry_.mutex_);
    Entry& entry = registry_.entries_[name_];
    entry.manifest = installed;
    entry.loaded.remove_if([&](const Loaded& old) { return !Holds(*installed, *old.snapshot); });
    if (added) registry_.Remember(std::move(added));
  }
  ModelFolder(registry_.folder_ / name_).DiscardDropped(*installed);
}

// A full disk has no room for a new manifest until the version's file has gone. So an empty file
// commits the deletion, and the manifest follows if it can.
void Registry::Editor::DeleteVersion(const Reference& reference, bool force) {
  store::Manifest manifest = Manifest();
  const int64_t number = RemoveVersion(manifest, reference, force);
  *manifest.mutable_receipts() = StoredReceipts();
  NoteDropped(*registry_.Manifest(name_), manifest);
  const fs::path folder = registry_.folder_ / name_;
  const fs::path tombstone = folder / TombstoneFile(number);
  try {
    const File created(tombstone, O_WRONLY | O_CREAT);
    SyncFolder(folder);
  } catch (const Error&) {
    Discard(tombstone);
    throw;
  }
  Install(manifest, nullptr);
  try {
    WriteRecord(folder / kManifestFile, manifest);
    Discard(tombstone);
  } catch (const Error& error) {
    Log(Level::kWarning,
        fmt::format("{}@{} is deleted, but replicas learn of it only with the next change: {}",
                    name_, number, error.what()),
        {{"model", name_}, {"version", number}});
  }
}

void Registry::Editor::DeleteModel(bool force) {
  std::shared_ptr<const store::Manifest> manifest;
  try {
    manifest = registry_.Manifest(name_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDataLoss) throw;
  }
  if (!force) {
    if (!manifest) {
      Fail(ErrorKind::kFailedPrecondition,
           "the manifest of {} cannot be read, so it may have tags, and its versions may be sound; "
           "save what you need of them, and force the deletion",
           name_);
    }
    for (const v1::Version& version : manifest->versions()) RequireUntagged(name_, version);
  }
  const fs::path folder = registry_.folder_ / name_;
  ModelFolder(folder).SetAsideOthersFiles(manifest.get());
  receipts_.reset();
  const fs::path limbo = registry_.folder_ / FreshName(name_).append(kLimbo);
  {
    // Under the lock, so that no reader takes the missing files for damage.
    const std::lock_guard lock(registry_.mutex_);
    Rename(folder, limbo);
    registry_.entries_.erase(name_);
  }
  try {
    SyncFolder(registry_.folder_);
  } catch (const Error&) {
    Undo([&] {
      Rename(limbo, folder);
      registry_.Open(name_);
    });
    throw;
  }
  Discard(limbo);
  Log(Level::kInfo, "deleted the model " + name_, {{"model", name_}});
}

}  // namespace rbm::server
