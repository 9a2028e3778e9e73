#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "server/store/manifest.h"

namespace rbm::server {

// Which models a data directory has, and each one's manifest, as last read or written. It holds no
// weights and touches no disk, so its readers never wait. Only the VersionCache changes it, since
// the two must change together. Thread-safe.
class Catalogue {
 public:
  struct Entry {
    // Without its receipts, which stay on disk. Null if it could not be read.
    std::shared_ptr<const store::Manifest> manifest{};
    // Why not.
    std::string damage{};
    // A version has failed to load.
    bool has_damaged_version = false;
    // On a replica, the checksum of the manifest's file.
    uint64_t stamp = 0;
  };

  explicit Catalogue(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // That of all models.
  const std::filesystem::path& folder() const { return folder_; }

  std::optional<Entry> Find(const std::string& name) const;
  std::map<std::string, Entry> All() const;
  // Throws kNotFound if there is no such model, and kDataLoss if its manifest is damaged.
  std::shared_ptr<const store::Manifest> Manifest(const std::string& name) const;
  // Up to `count` models whose names come after `after`.
  std::vector<v1::Model> List(const std::string& after, size_t count) const;
  size_t CountModels(bool only_damaged = false) const;

 private:
  friend class VersionCache;
  // Without an entry, the model goes.
  void Set(const std::string& name, std::optional<Entry> entry);

  const std::filesystem::path folder_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace rbm::server
