#include "tests/server/faulty_disk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <utility>

namespace rbm::test {

namespace fs = std::filesystem;

FaultyDisk::FaultyDisk(fs::path root) : root_(std::move(root)) { Replace(this); }

FaultyDisk::~FaultyDisk() {
  Replace(nullptr);
  for (const auto& [number, node] : nodes_) close(node.descriptor);
}

void FaultyDisk::Plan(size_t successes, size_t failures) {
  const std::lock_guard lock(mutex_);
  successes_ = successes;
  failures_ = failures;
}

bool FaultyDisk::Heal() {
  const std::lock_guard lock(mutex_);
  failures_ = 0;
  return std::exchange(failed_, false);
}

bool FaultyDisk::Fails() {
  const std::lock_guard lock(mutex_);
  if (successes_ != 0 || failures_ == 0) {
    successes_ -= successes_ != 0 ? 1 : 0;
    return false;
  }
  --failures_;
  errno = ENOSPC;
  return failed_ = true;
}

int FaultyDisk::Open(const char* path, int flags, mode_t mode) {
  return Fails() ? -1 : FileSystem::Open(path, flags, mode);
}

// Writing half at a time also leaves files that are cut short.
ssize_t FaultyDisk::Write(int descriptor, const void* bytes, size_t count, off_t offset) {
  return Fails() ? -1
                 : FileSystem::Write(descriptor, bytes, count > 600 ? count / 2 : count, offset);
}

int FaultyDisk::Rename(const char* from, const char* to) {
  return Fails() ? -1 : FileSystem::Rename(from, to);
}
int FaultyDisk::Remove(const char* path) { return Fails() ? -1 : FileSystem::Remove(path); }
int FaultyDisk::MakeFolder(const char* path) { return Fails() ? -1 : FileSystem::MakeFolder(path); }

ino_t FaultyDisk::Track(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return 0;
  if (!nodes_.try_emplace(status.st_ino, Node{descriptor, S_ISDIR(status.st_mode), {}, {}}).second)
    close(descriptor);
  return status.st_ino;
}

int FaultyDisk::Sync(int descriptor) {
  if (Fails()) return -1;
  const std::lock_guard lock(mutex_);
  const fs::path path = "/proc/self/fd/" + std::to_string(descriptor);
  Node& node = nodes_.at(Track(path));
  if (node.is_folder) {
    node.entries.clear();
    for (const fs::path& entry : fs::directory_iterator(path)) {
      if (const ino_t number = Track(entry)) node.entries[entry.filename()] = number;
    }
  } else {
    std::ifstream file(path, std::ios::binary);
    node.bytes.assign(std::istreambuf_iterator<char>(file), {});
  }
  return 0;
}

void FaultyDisk::Restore(ino_t number, const fs::path& path) const {
  const Node& node = nodes_.at(number);
  if (!node.is_folder) {
    std::ofstream(path, std::ios::binary) << node.bytes;
    return;
  }
  fs::create_directory(path);
  for (const auto& [name, entry] : node.entries) Restore(entry, path / name);
}

void FaultyDisk::CutPowerInto(const fs::path& folder) {
  const std::lock_guard lock(mutex_);
  Restore(Track(root_), folder);
}

}  // namespace rbm::test
