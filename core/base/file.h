#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace rbm {

// Owns a file descriptor. Failures throw, and name the file.
class File {
 public:
  // `flags` are those of open(2).
  File(const std::filesystem::path& path, int flags, mode_t mode = 0666);
  // A file in `folder` that has no name, and so is gone when it is closed.
  static File Scratch(const std::filesystem::path& folder);
  // The same in the folder that TMPDIR names.
  static File Scratch();
  static File StandardInput();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }
  uint64_t Size() const;
  std::string ReadAll() const;

  void Write(std::string_view bytes);
  void WriteAt(uint64_t offset, std::string_view bytes);
  void Sync() const;

 private:
  File(int descriptor, std::string name);

  std::string name_;
  int descriptor_;
  uint64_t appended_ = 0;
};

// A file's bytes, read-only. They stay readable after the file is closed or deleted.
class MappedFile {
 public:
  explicit MappedFile(const File& file);
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(address_), size_}; }

 private:
  size_t size_;
  void* address_ = nullptr;
};

// A file that appears at its path whole and durable, or not at all.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path, mode_t mode = 0666);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  File& file() { return file_; }
  // Where the bytes wait for Commit().
  const std::filesystem::path& draft_path() const { return draft_path_; }
  // Gives the draft the owner and the permissions of the file that it is to replace, if there is
  // one.
  void InheritPermissions();
  void Commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path draft_path_;
  File file_;
};

void WriteAtomically(const std::filesystem::path& path, std::string_view bytes, mode_t mode = 0666);

// Neither is durable until the folder is synced. Removing what is not there succeeds.
void Rename(const std::filesystem::path& from, const std::filesystem::path& to);
void Remove(const std::filesystem::path& path);

// Makes the folder's entries durable.
void SyncFolder(const std::filesystem::path& folder);

// Makes the folder and its parents, durably.
void MakeFolder(const std::filesystem::path& folder);

// With its dot, in lower case.
std::string LowerExtension(const std::filesystem::path& path);

template <typename Values>
std::string_view BytesOf(const Values& values) {
  return {reinterpret_cast<const char*>(std::data(values)),
          std::size(values) * sizeof(*std::data(values))};
}

}  // namespace rbm
