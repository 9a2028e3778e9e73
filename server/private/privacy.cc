#include "server/private/privacy.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "server/store/directory_lock.h"

namespace rbm::server {
namespace {

std::string TemporaryRoot() {
  const char* named = std::getenv("TMPDIR");
  return named != nullptr && *named != '\0' ? std::filesystem::absolute(named) : "/tmp";
}

// A socket's path has at most 107 bytes, of which we add 35. gRPC reads it as part of a URI, and
// our clients as one of a list, so most punctuation is unfit too.
std::string RootForSocket() {
  const std::string root = TemporaryRoot();
  const bool plain = std::ranges::all_of(root, [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("/._-").find(c) != std::string_view::npos;
  });
  return plain && root.size() <= 70 ? root : "/tmp";
}

// The pipe tells at once, even of a parent that ended before we began. But the parent's forked
// children hold it open too, hence the look at who the parent is. PR_SET_PDEATHSIG would fire
// as soon as the thread that started us ends.
void StopWithParent(pid_t parent) {
  constexpr int kMillisecondsBetweenLooks = 250;
  pollfd output{STDOUT_FILENO, 0, 0};
  while (poll(&output, 1, kMillisecondsBetweenLooks) <= 0 && getppid() == parent) {
  }
  kill(getpid(), SIGTERM);
}

}  // namespace

Privacy::Privacy(Options& options) : parent_(getppid()), socket_folder_(RootForSocket()) {
  // Terminals and notebooks signal a whole process group, and Ctrl-C is for the parent alone.
  setsid();
  std::thread(StopWithParent, parent_).detach();
  options.listen = "unix://" + (socket_folder_.path() / "socket").string();
  if (options.data_dir.empty())
    options.data_dir = data_folder_.emplace(TemporaryRoot()).path() / "data";
  // At the stop, no one is left to wait for an answer.
  options.grace_seconds = 0;
}

void Privacy::Announce(const Options& options) const {
  NoteParentInLock(options.data_dir, parent_);
  std::puts(options.listen.c_str());
  std::fflush(stdout);
}

}  // namespace rbm::server
