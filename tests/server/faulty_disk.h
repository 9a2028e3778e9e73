#pragma once

#include <filesystem>
#include <map>
#include <mutex>

#include "core/base/file_system.h"

namespace rbm::test {

// The file system for as long as it lives. It can fail operations, and it remembers what has been
// synced, which is all that is sure to outlast a power cut.
class FaultyDisk final : public FileSystem {
 public:
  // `root` is empty, and holds all that will be written.
  explicit FaultyDisk(std::filesystem::path root);
  ~FaultyDisk() override;

  // Lets `successes` operations through, then fails `failures` as a full disk does.
  void Plan(size_t successes, size_t failures);
  // Ends the plan, and returns whether anything has failed.
  bool Heal();

  // Writes what has been synced to a new folder.
  void CutPowerInto(const std::filesystem::path& folder);

  int Open(const char* path, int flags, mode_t mode) override;
  ssize_t Write(int descriptor, const void* bytes, size_t count, off_t offset) override;
  int Sync(int descriptor) override;
  int Rename(const char* from, const char* to) override;
  int Remove(const char* path) override;
  int MakeFolder(const char* path) override;

 private:
  struct Node {
    // Held open, so that no later file gets its number.
    int descriptor = -1;
    bool is_folder = false;
    std::string bytes;
    std::map<std::string, ino_t> entries;
  };

  bool Fails();
  ino_t Track(const std::filesystem::path& path);
  void Restore(ino_t number, const std::filesystem::path& path) const;

  std::filesystem::path root_;
  std::mutex mutex_;
  size_t successes_ = SIZE_MAX;
  size_t failures_ = 0;
  bool failed_ = false;
  std::map<ino_t, Node> nodes_;
};

}  // namespace rbm::test
