#pragma once

#include <sys/types.h>

#include <cstddef>

namespace rbm {

// The system calls behind file.h, with their usual results and `errno`. Tests replace them to make
// one fail, or to see what a power cut would leave.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  virtual int Open(const char* path, int flags, mode_t mode);
  virtual ssize_t Write(int descriptor, const void* bytes, size_t count, off_t offset);
  virtual int Sync(int descriptor);
  virtual int Rename(const char* from, const char* to);
  virtual int Remove(const char* path);
  virtual int MakeFolder(const char* path);

  static FileSystem& Current();
  // Null brings back the real one.
  static void Replace(FileSystem* replacement);
};

}  // namespace rbm
