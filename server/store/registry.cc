#include "server/store/registry.h"

#include <spdlog/spdlog.h>

#include <set>

#include "core/base/random.h"
#include "core/io/file.h"
#include "server/store/record_file.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifestFile = "manifest";
// A model's folder has such a name while it is being made or deleted.
constexpr const char* kLimbo = ".draft";
constexpr size_t kLoadedVersions = 4;

std::string CheckedName(std::string name) {
  CheckName("model", name);
  return name;
}

bool Holds(const store::Manifest& manifest, const Snapshot& snapshot) {
  return manifest.incarnation() == snapshot.incarnation &&
         FindVersion(manifest, snapshot.number) != nullptr;
}

[[noreturn]] void FailUnknown(const std::string& name) {
  CheckName("model", name);
  Fail(ErrorKind::kNotFound, "there is no model {}; `rbm list` shows those that exist", name);
}

void Rename(const fs::path& from, const fs::path& to) {
  if (rename(from.c_str(), to.c_str()) != 0) FailWithErrno("rename", from.native());
  SyncFolder(to.parent_path());
}

}  // namespace

Registry::Registry(fs::path folder) : folder_(std::move(folder)) {
  MakeFolder(folder_);
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    if (IsDraft(path)) Discard(path);
    if (IsName(path.filename().native())) Open(path.filename());
  }
}

void Registry::Open(const std::string& name) {
  Entry& entry = entries_[name];
  try {
    auto manifest = std::make_shared<store::Manifest>();
    ReadRecord(folder_ / name / kManifestFile, *manifest);
    Sweep(name, *manifest);
    entry.manifest = std::move(manifest);
  } catch (const Error& error) {
    entry.damage = error.what();
    spdlog::error("the model {} is not served: {}", name, entry.damage);
  }
}

fs::path Registry::VersionPath(const std::string& name, int64_t number) const {
  return folder_ / name / fmt::format("{}.safetensors", number);
}

fs::path Registry::TrainerPath(const std::string& name, int64_t number) const {
  return folder_ / name / fmt::format("{}.trainer", number);
}

void Registry::Sweep(const std::string& name, const store::Manifest& manifest) const {
  std::set<fs::path> named{TrainerPath(name, manifest.trainer_version())};
  for (const v1::Version& version : manifest.versions()) {
    named.insert(VersionPath(name, version.number()));
  }
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(folder_ / name, ignored)) {
    const bool ours =
        IsDraft(path) || path.extension() == ".safetensors" || path.extension() == ".trainer";
    if (ours && !named.contains(path)) Discard(path);
  }
}

const Registry::Entry& Registry::EntryOf(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) FailUnknown(name);
  if (!found->second.manifest) throw Error(ErrorKind::kDataLoss, found->second.damage);
  return found->second;
}

std::shared_ptr<const store::Manifest> Registry::Manifest(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return EntryOf(name).manifest;
}

void Registry::Remember(std::shared_ptr<const Snapshot> snapshot) {
  Entry& entry = entries_.at(snapshot->name);
  entry.loaded.remove_if([&](const auto& old) { return old->number == snapshot->number; });
  entry.loaded.push_front(std::move(snapshot));
  if (entry.loaded.size() > kLoadedVersions) entry.loaded.pop_back();
}

// The file is read without a lock. If the version was deleted meanwhile, whatever came of that is
// void and the reference is resolved again.
std::shared_ptr<const Snapshot> Registry::Pin(const Reference& reference) {
  std::unique_lock lock(mutex_);
  while (true) {
    const store::Manifest& manifest = *EntryOf(reference.name).manifest;
    const int64_t number = Resolve(manifest, reference).number();
    auto& loaded = entries_.at(reference.name).loaded;
    for (auto known = loaded.begin(); known != loaded.end(); ++known) {
      if ((*known)->number != number) continue;
      loaded.splice(loaded.begin(), loaded, known);
      return loaded.front();
    }

    auto snapshot =
        std::make_shared<Snapshot>(Snapshot{{}, reference.name, manifest.incarnation(), number});
    const fs::path path = VersionPath(reference.name, number);
    std::string failure;
    lock.unlock();
    try {
      static_cast<ModelFile&>(*snapshot) = ParseModel(MappedFile(path).bytes());
    } catch (const Error& error) {
      failure = error.what();
    }
    lock.lock();
    if (!Holds(*EntryOf(reference.name).manifest, *snapshot)) continue;
    if (!failure.empty()) Fail(ErrorKind::kDataLoss, "cannot load {}: {}", path.string(), failure);
    Remember(snapshot);
    return snapshot;
  }
}

std::optional<v1::Version> Registry::VersionOf(const Snapshot& snapshot) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(snapshot.name);
  if (found == entries_.end() || !Holds(*found->second.manifest, snapshot)) return std::nullopt;
  return *FindVersion(*found->second.manifest, snapshot.number);
}

std::vector<v1::Model> Registry::List(const std::string& after, size_t count) const {
  const std::lock_guard lock(mutex_);
  std::vector<v1::Model> models;
  for (auto at = entries_.upper_bound(after); at != entries_.end() && models.size() < count; ++at) {
    const auto& [name, entry] = *at;
    models.push_back(entry.manifest ? Describe(name, *entry.manifest) : v1::Model());
    models.back().set_name(name);
  }
  return models;
}

Registry::Editor::Editor(Registry& registry, std::string name)
    : registry_(registry), name_(CheckedName(std::move(name))), guard_(registry.editors_, name_) {}

bool Registry::Editor::exists() const {
  const std::lock_guard lock(registry_.mutex_);
  return registry_.entries_.contains(name_);
}

std::optional<store::Trainer> Registry::Editor::Trainer() const {
  const auto manifest = registry_.Manifest(name_);
  if (manifest->trainer_version() != manifest->current()) return std::nullopt;
  store::Trainer trainer;
  ReadRecord(registry_.TrainerPath(name_, manifest->current()), trainer);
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
  version.origin.set_visible_units(model.rbm.visible.size());
  version.origin.set_hidden_units(model.rbm.hidden.size());
  version.origin.set_hidden_type(static_cast<v1::HiddenType>(model.rbm.hidden.AllGroups()[0].type));
  *version.origin.mutable_create_time() = Now();
  const int64_t number = AddVersion(manifest, version.origin);
  version.receipt.set_version(number);
  AddReceipt(manifest, version.receipt);
  if (version.trainer) manifest.set_trainer_version(number);

  // A new model's folder gets its name last, so a named folder without a manifest is damage and
  // never a leftover.
  const std::string folder = is_new ? name_ + kLimbo : name_;
  if (is_new) Discard(registry_.folder_ / folder);
  MakeFolder(registry_.folder_ / folder);
  WriteAtomically(registry_.VersionPath(folder, number),
                  SerializeModel(model, version.file.training));
  if (version.trainer) WriteRecord(registry_.TrainerPath(folder, number), *version.trainer);
  WriteRecord(registry_.folder_ / folder / kManifestFile, manifest);
  if (is_new) Rename(registry_.folder_ / folder, registry_.folder_ / name_);

  const uint64_t incarnation = manifest.incarnation();
  Install(std::move(manifest), std::make_shared<Snapshot>(
                                   Snapshot{std::move(version.file), name_, incarnation, number}));
  spdlog::info("published {}@{}", name_, number);
  return number;
}

void Registry::Editor::Commit(store::Manifest manifest) {
  WriteRecord(registry_.folder_ / name_ / kManifestFile, manifest);
  Install(std::move(manifest), nullptr);
}

void Registry::Editor::Install(store::Manifest manifest, std::shared_ptr<const Snapshot> added) {
  const auto installed = std::make_shared<const store::Manifest>(std::move(manifest));
  {
    const std::lock_guard lock(registry_.mutex_);
    Entry& entry = registry_.entries_[name_];
    entry.manifest = installed;
    entry.loaded.remove_if([&](const auto& snapshot) { return !Holds(*installed, *snapshot); });
    if (added) registry_.Remember(std::move(added));
  }
  registry_.Sweep(name_, *installed);
}

void Registry::Editor::DeleteModel() {
  if (!exists()) FailUnknown(name_);
  const fs::path limbo = registry_.folder_ / (name_ + kLimbo);
  Discard(limbo);
  {
    // Under the lock, so that no reader takes the missing files for damage.
    const std::lock_guard lock(registry_.mutex_);
    const fs::path folder = registry_.folder_ / name_;
    if (rename(folder.c_str(), limbo.c_str()) != 0) FailWithErrno("delete", folder.native());
    registry_.entries_.erase(name_);
  }
  SyncFolder(registry_.folder_);
  Discard(limbo);
  spdlog::info("deleted the model {}", name_);
}

}  // namespace rbm::server
