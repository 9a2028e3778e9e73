#include "server/private/temporary_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/checksum.h"
#include "core/base/error.h"

namespace rbm::server {
namespace {

namespace fs = std::filesystem;

// Machines may share TMPDIR and not see each other's locks, so each has names of its own.
std::string NamePrefix() {
  utsname machine{};
  uname(&machine);
  return fmt::format("rbm-private-{:08x}-", static_cast<uint32_t>(Checksum(machine.nodename)));
}

fs::path MakeIn(const fs::path& parent) {
  std::string path = parent / (NamePrefix() + "XXXXXX");
  if (mkdtemp(path.data()) == nullptr) FailWithErrno("make a temporary folder in", parent.native());
  return path;
}

void DeleteIfAbandoned(const fs::path& path) {
  const File folder(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  struct stat status {};
  // An empty one may be so new that its maker has yet to lock it.
  if (fstat(folder.descriptor(), &status) == 0 && status.st_uid == geteuid() &&
      !fs::is_empty(path) && flock(folder.descriptor(), LOCK_EX | LOCK_NB) == 0)
    fs::remove_all(path);
}

void DeleteAbandonedIn(const fs::path& parent) {
  const std::string prefix = NamePrefix();
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, unreadable)) {
    try {
      if (entry.path().filename().native().starts_with(prefix)) DeleteIfAbandoned(entry.path());
    } catch (const std::runtime_error&) {
      // It is another user's, or has just gone.
    }
  }
}

}  // namespace

TemporaryFolder::TemporaryFolder(const fs::path& parent)
    : path_(MakeIn(parent)), folder_(path_, O_RDONLY | O_DIRECTORY) {
  // Where there are no locks, no one gets the lock that deleting takes either.
  flock(folder_.descriptor(), LOCK_EX);
  DeleteAbandonedIn(parent);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code left_for_the_next;
  fs::remove_all(path_, left_for_the_next);
}

}  // namespace rbm::server
