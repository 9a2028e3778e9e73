#include "core/base/file_system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>

namespace rbm {
namespace {

std::atomic<FileSystem*> replaced = nullptr;

}  // namespace

int FileSystem::Open(const char* path, int flags, mode_t mode) { return open(path, flags, mode); }

ssize_t FileSystem::Write(int descriptor, const void* bytes, size_t count, off_t offset) {
  return pwrite(descriptor, bytes, count, offset);
}

int FileSystem::Sync(int descriptor) { return fsync(descriptor); }
int FileSystem::Rename(const char* from, const char* to) { return rename(from, to); }
int FileSystem::Remove(const char* path) { return remove(path); }
int FileSystem::MakeFolder(const char* path) { return mkdir(path, 0700); }

FileSystem& FileSystem::Current() {
  static FileSystem real;
  FileSystem* replacement = replaced;
  return replacement != nullptr ? *replacement : real;
}

void FileSystem::Replace(FileSystem* replacement) { replaced = replacement; }

}  // namespace rbm
