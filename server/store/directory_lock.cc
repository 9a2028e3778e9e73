#include "server/store/directory_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <thread>

#include "core/base/error.h"

namespace rbm::server {
namespace {

constexpr const char* kLockFile = "LOCK";
// A server that is stopping exits by force within this time.
constexpr auto kLongestStop = std::chrono::seconds(16);

// 0 if the holder is no private server.
pid_t ParentOfHolder(const File& lock) {
  pid_t parent = 0;
  std::ifstream(lock.name()) >> parent;
  return std::max(parent, 0);
}

bool HasEnded(pid_t process) { return kill(process, 0) != 0 && errno == ESRCH; }

std::string RemedyFor(pid_t parent) {
  if (parent == 0) return "connect to it, stop it";
  if (parent == getppid()) return "this program started it earlier, so use that client, close it";
  return fmt::format("it is the private server of process {}, so let that end or close its client",
                     parent);
}

}  // namespace

File LockDirectory(const std::filesystem::path& data_dir) {
  MakeFolder(data_dir);
  File lock(data_dir / kLockFile, O_RDWR | O_CREAT);
  const auto deadline = std::chrono::steady_clock::now() + kLongestStop;
  while (flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) FailWithErrno("lock", lock.name());
    const pid_t parent = ParentOfHolder(lock);
    if (parent == 0 || !HasEnded(parent) || std::chrono::steady_clock::now() > deadline) {
      Fail(ErrorKind::kFailedPrecondition,
           "another server is using {}; {}, or choose another data directory", data_dir.string(),
           RemedyFor(parent));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (ftruncate(lock.descriptor(), 0) != 0) FailWithErrno("write", lock.name());
  return lock;
}

// A full disk must not stop the server, so a failure passes.
void NoteParentInLock(const std::filesystem::path& data_dir, pid_t parent) {
  std::ofstream(data_dir / kLockFile) << parent << '\n';
}

}  // namespace rbm::server
