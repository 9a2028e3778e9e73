#include "core/base/file.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <utility>

#include "core/base/error.h"
#include "core/base/file_system.h"
#include "core/base/random.h"

namespace rbm {
namespace {

namespace fs = std::filesystem;

fs::path FolderOf(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

fs::path DraftIn(const fs::path& folder) {
  return folder / fmt::format(".rbm-{:x}.draft", FreshSeed());
}

File CreateDraft(const fs::path& draft, const fs::path& path, mode_t mode) {
  if (access(FolderOf(path).c_str(), W_OK) != 0) FailWithErrno("write", path.native());
  return {draft, O_RDWR | O_CREAT | O_EXCL, mode};
}

}  // namespace

File::File(const fs::path& path, int flags, mode_t mode)
    : name_(path), descriptor_(FileSystem::Current().Open(path.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) FailWithErrno("open", name_);
}

File File::Scratch(const fs::path& folder) {
  const fs::path path = DraftIn(folder);
  File file(path, O_RDWR | O_CREAT | O_EXCL);
  unlink(path.c_str());
  return file;
}

File File::Scratch() {
  const char* folder = std::getenv("TMPDIR");
  return WithContext("a temporary file is needed, so TMPDIR must name a folder",
                     [&] { return Scratch(folder != nullptr ? folder : "/tmp"); });
}

File File::StandardInput() {
  return {fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "the standard input"};
}

File::File(int descriptor, std::string name) : name_(std::move(name)), descriptor_(descriptor) {
  if (descriptor_ < 0) FailWithErrno("open", name_);
}

File::File(File&& other) noexcept
    : name_(std::move(other.name_)),
      descriptor_(std::exchange(other.descriptor_, -1)),
      appended_(other.appended_) {}

File& File::operator=(File&& other) noexcept {
  std::swap(name_, other.name_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(appended_, other.appended_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

uint64_t File::Size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) FailWithErrno("read", name_);
  return status.st_size;
}

std::string File::ReadAll() const {
  std::string bytes(Size(), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    if (count < 0 && errno != EINTR) FailWithErrno("read", name_);
    if (count == 0) bytes.resize(done);
    done += std::max<ssize_t>(count, 0);
  }
  return bytes;
}

void File::Write(std::string_view bytes) {
  WriteAt(appended_, bytes);
  appended_ += bytes.size();
}

void File::WriteAt(uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        FileSystem::Current().Write(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) FailWithErrno("write", name_);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void File::Sync() const {
  if (FileSystem::Current().Sync(descriptor_) != 0) FailWithErrno("sync", name_);
}

MappedFile::MappedFile(const File& file) : size_(file.Size()) {
  if (size_ == 0) return;
  address_ = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (address_ == MAP_FAILED) FailWithErrno("read", file.name());
}

MappedFile::MappedFile(const fs::path& path) : MappedFile(File(path, O_RDONLY)) {}

MappedFile::~MappedFile() {
  if (size_ != 0) munmap(address_, size_);
}

AtomicFile::AtomicFile(const fs::path& path, mode_t mode)
    : path_(path),
      draft_path_(DraftIn(FolderOf(path))),
      file_(CreateDraft(draft_path_, path, mode)) {}

AtomicFile::~AtomicFile() { unlink(draft_path_.c_str()); }

void AtomicFile::InheritPermissions() {
  struct stat old {};
  if (stat(path_.c_str(), &old) != 0) return;
  const int draft = file_.descriptor();
  const bool same_group =
      fchown(draft, old.st_uid, old.st_gid) == 0 || fchown(draft, -1, old.st_gid) == 0;
  constexpr const char* kAccessList = "system.posix_acl_access";
  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(path_.c_str(), kAccessList, list.data(), list.size());
  size > 0 ? fsetxattr(draft, kAccessList, list.data(), size, 0) : fremovexattr(draft, kAccessList);
  // What the old group could do must not pass to another. A file system without permissions refuses
  // all of this, and then there are none to keep.
  fchmod(draft, old.st_mode & (same_group ? 0777 : 0707));
}

void AtomicFile::Commit() {
  file_.Sync();
  if (FileSystem::Current().Rename(draft_path_.c_str(), path_.c_str()) != 0)
    FailWithErrno("write", path_.native());
  SyncFolder(FolderOf(path_));
}

void WriteAtomically(const fs::path& path, std::string_view bytes, mode_t mode) {
  AtomicFile out(path, mode);
  out.file().Write(bytes);
  out.Commit();
}

void Rename(const fs::path& from, const fs::path& to) {
  if (FileSystem::Current().Rename(from.c_str(), to.c_str()) != 0)
    FailWithErrno("rename", from.native());
}

void Remove(const fs::path& path) {
  if (FileSystem::Current().Remove(path.c_str()) != 0 && errno != ENOENT)
    FailWithErrno("delete", path.native());
}

void SyncFolder(const fs::path& folder) { File(folder, O_RDONLY | O_DIRECTORY).Sync(); }

void MakeFolder(const fs::path& folder) {
  if (access(folder.c_str(), F_OK) == 0) return;
  MakeFolder(FolderOf(folder));
  if (FileSystem::Current().MakeFolder(folder.c_str()) != 0 && errno != EEXIST)
    FailWithErrno("make", folder.native());
  SyncFolder(FolderOf(folder));
}

std::string LowerExtension(const fs::path& path) {
  std::string extension = path.extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

}  // namespace rbm
