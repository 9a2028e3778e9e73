#include "client/cli/private_server.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "core/base/error.h"

namespace rbm::cli {
namespace {

// Returns 0, with `errno` set, at a failure.
pid_t Spawn(const std::string& program, const std::string& data_dir, int output, int log) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  // The command's own input may be a pipe, whose writer must notice when we are done with it.
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  const char* words[] = {program.c_str(), "--private", "--data-dir", data_dir.c_str(), nullptr};
  pid_t process = 0;
  const int failure =
      posix_spawn(&process, words[0], &files, nullptr, const_cast<char**>(words), environ);
  posix_spawn_file_actions_destroy(&files);
  errno = failure;
  return failure == 0 ? process : 0;
}

}  // namespace

PrivateServer::PrivateServer(const std::string& data_dir) : log_(File::Scratch()) {
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("rbm-server");
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) FailWithErrno("start", program);
  output_.reset(fdopen(ends[0], "r"));
  process_ = Spawn(program, data_dir, ends[1], log_.descriptor());
  close(ends[1]);
  if (process_ == 0) FailWithErrno("start", program);
  std::array<char, 256> line{};
  if (std::fgets(line.data(), line.size(), output_.get()) == nullptr) FailWithLastWords();
  address_ = std::string(absl::StripAsciiWhitespace(line.data()));
}

int PrivateServer::Stop() {
  output_.reset();
  int status = 0;
  if (process_ != 0) waitpid(std::exchange(process_, 0), &status, 0);
  return status;
}

void PrivateServer::FailWithLastWords() {
  const int status = Stop();
  const std::string log = log_.ReadAll();
  const std::string words(absl::StripPrefix(absl::StripAsciiWhitespace(log), "rbm-server: "));
  if (address_.empty() && !words.empty()) Fail(ErrorKind::kFailedPrecondition, "{}", words);
  Fail(ErrorKind::kUnavailable, "the private server ended with {} {}{}{}",
       WIFSIGNALED(status) ? "signal" : "status",
       WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), words.empty() ? "" : ": ",
       words);
}

}  // namespace rbm::cli
