#include "server/store/model_writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/base/checksum.h"
#include "core/base/file.h"
#include "core/base/random.h"
#include "core/kinds/kind.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/model_folder.h"
#include "server/store/model_memory.h"
#include "server/store/record_file.h"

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

ModelWriter::ModelWriter(Registry& registry, std::string name, const Execution& execution)
    : registry_(registry),
      name_(CheckedName(std::move(name))),
      guard_(registry.writers, name_, execution) {}

std::optional<store::Trainer> ModelWriter::Trainer() const {
  const auto manifest = registry_.catalogue.Manifest(name_);
  if (manifest->trainer_version() != manifest->current()) return std::nullopt;
  store::Trainer trainer;
  ReadRecord(registry_.catalogue.folder() / name_ / TrainerFile(manifest->current()), trainer);
  return trainer;
}

std::optional<store::Receipt> ModelWriter::Earlier(const store::Receipt& request) const {
  CheckRequestId(request.request_id());
  if (!exists()) return std::nullopt;
  const store::Receipt* receipt = FindReceipt(StoredReceipts(), request);
  return receipt != nullptr ? std::optional(*receipt) : std::nullopt;
}

const Receipts& ModelWriter::StoredReceipts() const {
  if (receipts_) return *receipts_;
  // Throws if the model is not served.
  registry_.catalogue.Manifest(name_);
  const fs::path folder = registry_.catalogue.folder() / name_;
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

void ModelWriter::Complete(store::Manifest& manifest) const {
  *manifest.mutable_receipts() = StoredReceipts();
  Prune(manifest, registry_.cache.Held(name_, VersionCache::Clock::now()));
  NoteDropped(*registry_.catalogue.Manifest(name_), manifest);
}

int64_t ModelWriter::Publish(NewVersion version) {
  const bool is_new = !exists();
  store::Manifest manifest = is_new ? store::Manifest() : Manifest();
  if (is_new) manifest.set_incarnation(FreshSeed());
  const Model& model = version.file.model;
  version.origin.set_kind(static_cast<v1::ModelKind>(model.machine->kind().number));
  version.origin.set_visible_units(model.visible().size());
  for (const Layer* hidden : model.machine->hidden_layers()) {
    version.origin.add_hidden_layers(hidden->size());
    version.origin.set_hidden_units(hidden->size());
    version.origin.set_hidden_type(static_cast<v1::HiddenType>(hidden->type()));
  }
  *version.origin.mutable_create_time() = Now();
  const int64_t number = AddVersion(manifest, version.origin);
  if (version.trainer) manifest.set_trainer_version(number);

  if (version.preloaded_checksum) manifest.set_preloaded_checksum(*version.preloaded_checksum);
  std::string file = FileOf(version, registry_.memory);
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
    const fs::path folder = registry_.catalogue.folder() / name_;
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
                                          number, Budget::Share(registry_.memory)});
  if (!snapshot->memory.TryToAdd(MemoryToHold(*snapshot))) snapshot = nullptr;
  Install(std::move(manifest), std::move(snapshot));
  Log(Level::kInfo, fmt::format("published {}@{}", name_, number),
      {{"model", name_}, {"version", number}});
  return number;
}

// The folder gets its name last, so a named folder without a manifest is damage and never a
// leftover.
void ModelWriter::Create(const std::function<void(const fs::path&)>& write_files,
                         const store::Manifest& manifest) {
  const fs::path folder = registry_.catalogue.folder() / name_;
  const fs::path limbo = registry_.catalogue.folder() / FreshName(name_).append(kLimbo);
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
    SyncFolder(registry_.catalogue.folder());
  } catch (const Error&) {
    Undo([&] {
      Rename(folder, limbo);
      SyncFolder(registry_.catalogue.folder());
      Discard(limbo);
    });
    throw;
  }
}

void ModelWriter::ReplaceManifest(const std::function<void(const fs::path&)>& write,
                                  int64_t added) {
  const fs::path path = registry_.catalogue.folder() / name_ / kManifestFile;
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

void ModelWriter::Undo(const std::function<void()>& undo) try {
  undo();
} catch (const Error& error) {
  Log(Level::kError, fmt::format("cannot take back a change to {}: {}", name_, error.what()),
      {{"model", name_}});
  receipts_.reset();
  std::error_code ignored;
  if (fs::exists(registry_.catalogue.folder() / name_, ignored)) registry_.Open(name_);
}

void ModelWriter::Commit(store::Manifest manifest) {
  Complete(manifest);
  ReplaceManifest([&](const fs::path& path) { WriteRecord(path, manifest); }, 0);
  Install(std::move(manifest), nullptr);
}

void ModelWriter::Install(store::Manifest manifest, std::shared_ptr<const Snapshot> added) {
  receipts_ = TakeReceipts(manifest);
  const auto installed = std::make_shared<const store::Manifest>(std::move(manifest));
  Catalogue::Entry entry = registry_.catalogue.Find(name_).value_or(Catalogue::Entry());
  entry.manifest = installed;
  registry_.cache.Install(name_, std::move(entry), std::move(added));
  ModelFolder(registry_.catalogue.folder() / name_).DiscardDropped(*installed);
}

// A full disk has no room for a new manifest until the version's file has gone. So an empty file
// commits the deletion, and the manifest follows if it can.
void ModelWriter::DeleteVersion(const Reference& reference, bool force) {
  store::Manifest manifest = Manifest();
  const int64_t number = RemoveVersion(manifest, reference, force);
  *manifest.mutable_receipts() = StoredReceipts();
  NoteDropped(*registry_.catalogue.Manifest(name_), manifest);
  const fs::path folder = registry_.catalogue.folder() / name_;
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

void ModelWriter::DeleteModel(bool force) {
  std::shared_ptr<const store::Manifest> manifest;
  try {
    manifest = registry_.catalogue.Manifest(name_);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDataLoss) throw;
  }
  if (!force) {
    if (!manifest) {
      FailWith(
          {"NEEDS_FORCE"}, ErrorKind::kFailedPrecondition,
          "the manifest of {} cannot be read, so it may have tags, and its versions may be sound; "
          "save what you need of them, and force the deletion",
          name_);
    }
    for (const v1::Version& version : manifest->versions()) RequireUntagged(name_, version);
  }
  const fs::path folder = registry_.catalogue.folder() / name_;
  ModelFolder(folder).SetAsideOthersFiles(manifest.get());
  receipts_.reset();
  const fs::path limbo = registry_.catalogue.folder() / FreshName(name_).append(kLimbo);
  registry_.cache.Remove(name_, [&] { Rename(folder, limbo); });
  try {
    SyncFolder(registry_.catalogue.folder());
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

void PruneOverdue(Registry& registry, VersionCache::Clock::time_point now) {
  const Execution without_waiting(nullptr, [] { return true; });
  for (const auto& [name, entry] : registry.catalogue.All()) {
    if (!entry.manifest || entry.manifest->overdue().empty()) continue;
    const std::set<int64_t> held = registry.cache.Held(name, now);
    if (std::ranges::all_of(entry.manifest->overdue(), [&](int64_t n) { return held.contains(n); }))
      continue;
    try {
      ModelWriter writer(registry, name, without_waiting);
      writer.Commit(writer.Manifest());
    } catch (const Error&) {
      // The model is busy or gone, or the disk is full. The next round tries again.
      continue;
    }
  }
}

}  // namespace rbm::server
