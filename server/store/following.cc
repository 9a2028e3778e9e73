// A read-only registry. It polls, since network volumes do not report other machines' changes.

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>

#include "core/io/checksum.h"
#include "core/io/file.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/model_folder.h"
#include "server/store/registry.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

constexpr auto kInterval = std::chrono::milliseconds(250);
// A volume may hang instead of failing.
constexpr auto kLongestLook = std::chrono::seconds(5);
constexpr auto kPatienceForWriter = std::chrono::seconds(5);

}  // namespace

void Registry::StartFollowing() {
  // A replica that holds nothing must not pass for ready.
  for (const auto deadline = Clock::now() + kPatienceForWriter; !fs::is_directory(folder_);
       std::this_thread::sleep_for(kInterval)) {
    if (Clock::now() > deadline)
      Fail(ErrorKind::kFailedPrecondition,
           "there is no folder {}; a replica needs the --data-dir of a writer", folder_.string());
  }
  Look();
  follower_.emplace(kInterval, [this] { Look(); });
}

bool Registry::IsUpToDate() const { return !lost_ && SinceLastLook() < kLongestLook; }

void Registry::Look() try {
  const absl::Cleanup note_end = [this] { tried_ = Clock::now(); };
  std::set<std::string> names;
  for (const fs::path& path : fs::directory_iterator(folder_)) {
    if (IsName(path.filename().native())) names.insert(path.filename());
  }
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [name, entry] : entries_) names.insert(name);
  }
  // One model that cannot be read must not hold back the others.
  std::exception_ptr failure;
  for (const std::string& name : names) {
    try {
      Refresh(name, {});
      tried_ = Clock::now();
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  looked_ = Clock::now();
  if (lost_.exchange(false)) Log(Level::kInfo, "the data directory can be read again");
} catch (...) {
  if (lost_.exchange(true)) return;
  Log(Level::kError,
      fmt::format("cannot read the data directory, so only the versions in memory are served: {}",
                  CurrentError().what()));
}

void Registry::Refresh(const std::string& name, const Execution& waiting) {
  const NameLocks::Guard guard(editors_, name, waiting);
  const fs::path path = folder_ / name / kManifestFile;
  // The writer renames a model's folder into place and out of it.
  const auto read = [&]() -> std::optional<std::string> {
    try {
      return File(path, O_RDONLY).ReadAll();
    } catch (const Error&) {
      const bool has_folder = fs::exists(folder_ / name);
      if (fs::exists(path) || !fs::exists(folder_)) throw;
      // A folder without a manifest is damage.
      return has_folder ? std::optional<std::string>("") : std::nullopt;
    }
  };
  for (std::optional<std::string> bytes = read(); bytes;) {
    Entry fresh{.manifest = nullptr, .damage = "", .loaded = {}, .stamp = Checksum(*bytes)};
    {
      const std::lock_guard lock(mutex_);
      if (const auto known = entries_.find(name);
          known != entries_.end() && known->second.stamp == fresh.stamp)
        return;
    }
    // The current version is in memory before any call can be told of it.
    std::shared_ptr<const Snapshot> current;
    try {
      auto manifest =
          std::make_shared<store::Manifest>(ModelFolder(folder_ / name).ParseManifest(*bytes));
      TakeReceipts(*manifest);
      fresh.manifest = manifest;
      current = PinIfLoaded(Reference(fmt::format("{}@{}", name, manifest->current())));
      if (!current || !Holds(*manifest, *current)) {
        current = nullptr;
        current = Load(name, *manifest, manifest->current());
      }
    } catch (const Error& error) {
      // The writer may have gone on, and removed the file.
      const std::optional<std::string> earlier = std::exchange(bytes, read());
      if (bytes != earlier) continue;
      fresh.damage = error.what();
      fresh.has_damaged_version = error.kind() == ErrorKind::kDataLoss;
      Log(Level::kError, fmt::format("cannot take in {}: {}", name, error.what()),
          {{"model", name}});
    }
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[name];
    // With a manifest that cannot be read, the last one that could is served on.
    if (!fresh.manifest) fresh.manifest = entry.manifest;
    fresh.loaded = std::move(entry.loaded);
    fresh.loaded.remove_if([&](const Loaded& old) {
      return !fresh.manifest || !Holds(*fresh.manifest, *old.snapshot);
    });
    entry = std::move(fresh);
    if (current) Remember(std::move(current));
    return;
  }
  const std::lock_guard lock(mutex_);
  entries_.erase(name);
}

void Registry::RequireVolume() const {
  if (!read_only_ || Clock::now() - tried_.load() < kLongestLook) return;
  Fail(ErrorKind::kUnavailable,
       "this replica does not hold that version, and its volume does not answer");
}

Execution Registry::WhileVolumeAnswers() const {
  return Execution(nullptr, [this] {
    RequireVolume();
    return false;
  });
}

void Registry::CatchUp(const std::string& name) {
  RequireVolume();
  try {
    Refresh(name, WhileVolumeAnswers());
  } catch (...) {
    Fail(ErrorKind::kUnavailable,
         "this replica does not hold that version, and cannot read its volume: {}",
         CurrentError().what());
  }
}

}  // namespace rbm::server
