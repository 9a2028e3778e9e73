#pragma once

#include <filesystem>

#include "store/records.pb.h"

namespace rbm::server {

// One model's folder on disk. It knows which of the files there are the model's, which are
// leftovers of an interrupted change, and which it cannot account for. Only the second are ever
// removed: the last may be versions that a manifest from a backup does not know.
class ModelFolder {
 public:
  explicit ModelFolder(std::filesystem::path path) : path_(std::move(path)) {}

  // Throws kDataLoss if the bytes of the manifest's file are damaged.
  store::Manifest ParseManifest(std::string_view bytes) const;
  // The same from the file, and without the versions that tombstones have deleted.
  store::Manifest ReadManifest() const;
  bool HasTombstone(int64_t number) const;

  // For the writer, before it serves the model. Reads the manifest, removes the leftovers, sets the
  // other versions aside, and makes sure that their numbers are not given out again.
  store::Manifest Recover() const;

  // Sets aside whatever the files of a new version would overwrite.
  void MakeWayFor(int64_t number) const;
  // Before the folder is deleted. Without a manifest, all that is named like a version is the
  // model's.
  void SetAsideOthersFiles(const store::Manifest* manifest) const;

  void DiscardVersion(int64_t number) const;
  // What the manifest before this one named, and this one does not.
  void DiscardDropped(const store::Manifest& manifest) const;

 private:
  std::filesystem::path data_dir() const { return path_.parent_path().parent_path(); }
  bool IsLeftover(const std::filesystem::path& file, const store::Manifest& manifest) const;

  std::filesystem::path path_;
};

}  // namespace rbm::server
