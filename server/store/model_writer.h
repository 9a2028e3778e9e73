#pragma once

#include "server/store/registry.h"

namespace rbm::server {

// A version on its way into a model.
struct NewVersion {
  ModelFile file;
  // The source, the parent and the job.
  v1::Version origin;
  store::Receipt receipt{};
  // The online trainer that goes on from it.
  std::optional<store::Trainer> trainer{};
  // Set if the configuration brings it.
  std::optional<uint64_t> preloaded_checksum{};
};

// The right to change one model, which need not exist yet. It writes files, replaces the manifest
// and then tells the cache, so each change is durable when it returns and readers never wait for
// it. One thread uses it at a time.
class ModelWriter {
 public:
  // Waits for the model's other writer, if there is one, unless the execution is cancelled.
  ModelWriter(Registry& registry, std::string name, const Execution& execution = {});

  const std::string& name() const { return name_; }
  bool exists() const { return registry_.catalogue.Find(name_).has_value(); }
  // These throw kNotFound unless the model exists.
  store::Manifest Manifest() const { return *registry_.catalogue.Manifest(name_); }
  std::shared_ptr<const Snapshot> Current() const {
    return registry_.cache.PinKnown(Reference(name_));
  }
  // The memory of the current version if it is preloaded, and so costs its users none; or else 0.
  size_t PreloadedBytes() const { return registry_.cache.KeptBytes(name_); }
  // The stored online trainer, if it belongs to the current version.
  std::optional<store::Trainer> Trainer() const;

  // The receipt of an earlier request with the same id.
  std::optional<store::Receipt> Earlier(const store::Receipt& request) const;

  // Throws if the server would have too little memory to load or export the version.
  int64_t Publish(NewVersion version);
  // Replaces the manifest with an edited copy, and removes the versions that it has dropped.
  void Commit(store::Manifest manifest);
  // These two need no room on the disk. Without `force` they refuse to take a tag with them.
  void DeleteVersion(const Reference& reference, bool force);
  void DeleteModel(bool force = false);

 private:
  void Create(const std::function<void(const std::filesystem::path&)>& write_files,
              const store::Manifest& manifest);
  // Read from the disk when they are first needed.
  const Receipts& StoredReceipts() const;
  // Makes an edited manifest ready for the disk.
  void Complete(store::Manifest& manifest) const;
  // `write` replaces the manifest's file. If it throws, the old one is put back, and then the files
  // of the version `added` are removed, unless that is 0.
  void ReplaceManifest(const std::function<void(const std::filesystem::path&)>& write,
                       int64_t added);
  // After a change that failed, perhaps only in making itself durable.
  void Undo(const std::function<void()>& undo);
  void Install(store::Manifest manifest, std::shared_ptr<const Snapshot> added);

  Registry& registry_;
  std::string name_;
  NameLocks::Guard guard_;
  mutable std::optional<Receipts> receipts_;
};

// Prunes the versions that stayed only for readers who have gone by `now`.
void PruneOverdue(Registry& registry,
                  VersionCache::Clock::time_point now = VersionCache::Clock::now());

}  // namespace rbm::server
