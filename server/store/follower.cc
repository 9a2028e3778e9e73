#include "server/store/follower.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>

#include "core/base/checksum.h"
#include "core/base/file.h"
#include "server/ops/log.h"
#include "server/store/layout.h"
#include "server/store/model_folder.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

constexpr auto kInterval = std::chrono::milliseconds(250);
// A volume may hang instead of failing.
constexpr auto kLongestLook = std::chrono::seconds(5);
constexpr auto kPatienceForWriter = std::chrono::seconds(5);

}  // namespace

Follower::Follower(const Catalogue& catalogue, VersionCache& cache)
    : catalogue_(catalogue), cache_(cache) {
  cache.set_remote(this);
  // A replica that holds nothing must not pass for ready.
  for (const auto deadline = Clock::now() + kPatienceForWriter;
       !fs::is_directory(catalogue_.folder()); std::this_thread::sleep_for(kInterval)) {
    if (Clock::now() > deadline)
      Fail(ErrorKind::kFailedPrecondition,
           "there is no folder {}; a replica needs the --data-dir of a writer",
           catalogue_.folder().string());
  }
  Look();
  polling_.emplace(kInterval, [this] { Look(); });
}

bool Follower::IsUpToDate() const { return !lost_ && SinceLastLook() < kLongestLook; }

void Follower::Look() try {
  const absl::Cleanup note_end = [this] { tried_ = Clock::now(); };
  std::set<std::string> names;
  for (const fs::path& path : fs::directory_iterator(catalogue_.folder())) {
    if (IsName(path.filename().native())) names.insert(path.filename());
  }
  for (const auto& [name, entry] : catalogue_.All()) names.insert(name);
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

void Follower::Refresh(const std::string& name, const Execution& waiting) {
  const NameLocks::Guard guard(refreshing_, name, waiting);
  const fs::path path = catalogue_.folder() / name / kManifestFile;
  // The writer renames a model's folder into place and out of it.
  const auto read = [&]() -> std::optional<std::string> {
    try {
      return File(path, O_RDONLY).ReadAll();
    } catch (const Error&) {
      const bool has_folder = fs::exists(catalogue_.folder() / name);
      if (fs::exists(path) || !fs::exists(catalogue_.folder())) throw;
      // A folder without a manifest is damage.
      return has_folder ? std::optional<std::string>("") : std::nullopt;
    }
  };
  for (std::optional<std::string> bytes = read(); bytes;) {
    // With a manifest that cannot be read, the last one that could is served on.
    const Catalogue::Entry known = catalogue_.Find(name).value_or(Catalogue::Entry());
    Catalogue::Entry fresh{.manifest = known.manifest, .stamp = Checksum(*bytes)};
    if (known.stamp == fresh.stamp) return;
    // The current version is in memory before any call can be told of it.
    std::shared_ptr<const Snapshot> current;
    try {
      auto manifest = std::make_shared<store::Manifest>(
          ModelFolder(catalogue_.folder() / name).ParseManifest(*bytes));
      TakeReceipts(*manifest);
      fresh.manifest = manifest;
      current = cache_.PinIfLoaded(Reference(fmt::format("{}@{}", name, manifest->current())));
      if (!current || !Holds(*manifest, *current)) {
        current = nullptr;
        current = cache_.Load(name, *manifest, manifest->current());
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
    return cache_.Install(name, std::move(fresh), std::move(current));
  }
  cache_.Remove(name, [] {});
}

void Follower::RequireAnswers() const {
  if (Clock::now() - tried_.load() < kLongestLook) return;
  Fail(ErrorKind::kUnavailable,
       "this replica does not hold that version, and its volume does not answer");
}

void Follower::CatchUp(const std::string& name) {
  const auto hangs = [this] {
    RequireAnswers();
    return false;
  };
  hangs();
  try {
    Refresh(name, Execution(nullptr, hangs));
  } catch (...) {
    Fail(ErrorKind::kUnavailable,
         "this replica does not hold that version, and cannot read its volume: {}",
         CurrentError().what());
  }
}

}  // namespace rbm::server
