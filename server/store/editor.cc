#include <sys/stat.h>

#include "core/base/random.h"
#include "core/io/checksum.h"
#include "core/io/file.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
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

}  // namespace

Registry::Editor::Editor(Registry& registry, std::string name, const Execution& execution)
    : registry_(registry),
      name_(CheckedName(std::move(name))),
      guard_(registry.editors_, name_, execution) {}

bool Registry::Editor::exists() const {
  const std::lock_guard lock(registry_.mutex_);
  return registry_.entries_.contains(name_);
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
  const auto manifest = registry_.Manifest(name_);
  const store::Receipt* receipt = FindReceipt(*manifest, request);
  return receipt != nullptr ? std::optional(*receipt) : std::nullopt;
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
  version.receipt.set_version(number);
  AddReceipt(manifest, version.receipt);
  if (version.trainer) manifest.set_trainer_version(number);

  if (version.preloaded_checksum) manifest.set_preloaded_checksum(*version.preloaded_checksum);
  std::string file = SerializeModel(model, version.file.training);
  (*manifest.mutable_checksums())[number] = Checksum(file);

  const auto write_files = [&](const fs::path& folder) {
    WriteAtomically(folder / VersionFile(number), std::exchange(file, {}));
    if (version.trainer) WriteRecord(folder / TrainerFile(number), *version.trainer);
  };
  if (is_new) {
    Create(write_files, manifest);
  } else {
    try {
      write_files(registry_.folder_ / name_);
    } catch (const Error&) {
      registry_.Sweep(name_, Manifest());
      throw;
    }
    ReplaceManifest(manifest);
  }

  auto snapshot =
      std::make_shared<Snapshot>(Snapshot{std::move(version.file), name_, manifest.incarnation(),
                                          number, Budget::Share(registry_.memory_)});
  if (!snapshot->memory.TryToAdd(MemoryOf(*snapshot))) snapshot = nullptr;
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

void Registry::Editor::ReplaceManifest(const store::Manifest& manifest) {
  const fs::path path = registry_.folder_ / name_ / kManifestFile;
  const ino_t before = InodeOf(path);
  try {
    WriteRecord(path, manifest);
  } catch (const Error&) {
    Undo([&] {
      // Most failures come before the old one is replaced, and would fail this too.
      if (InodeOf(path) != before) WriteRecord(path, Manifest());
      registry_.Sweep(name_, Manifest());
    });
    throw;
  }
}

void Registry::Editor::Undo(const std::function<void()>& undo) try {
  undo();
} catch (const Error& error) {
  Log(Level::kError, fmt::format("cannot take back a change to {}: {}", name_, error.what()),
      {{"model", name_}});
  std::error_code ignored;
  if (fs::exists(registry_.folder_ / name_, ignored)) registry_.Open(name_);
}

void Registry::Editor::Commit(store::Manifest manifest) {
  ReplaceManifest(manifest);
  Install(std::move(manifest), nullptr);
}

void Registry::Editor::Install(store::Manifest manifest, std::shared_ptr<const Snapshot> added) {
  const auto installed = std::make_shared<const store::Manifest>(std::move(manifest));
  {
    const std::lock_guard lock(registry_.mutex_);
    Entry& entry = registry_.entries_[name_];
    entry.manifest = installed;
    entry.loaded.remove_if([&](const Loaded& old) { return !Holds(*installed, *old.snapshot); });
    if (added) registry_.Remember(std::move(added));
  }
  registry_.Sweep(name_, *installed);
}

void Registry::Editor::DeleteModel() {
  if (!exists()) FailUnknown(name_);
  const fs::path folder = registry_.folder_ / name_;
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
