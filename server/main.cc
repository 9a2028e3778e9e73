#include <absl/synchronization/mutex.h>
#include <google/protobuf/stubs/common.h>
#include <grpc/grpc.h>
#include <malloc.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "core/base/error.h"
#include "core/kernels/instruction_set.h"
#include "server/command_line.h"
#include "server/ops/log.h"
#include "server/private/privacy.h"
#include "server/server.h"
#include "server/store/backup.h"

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#endif

namespace rbm::server {
namespace {

// Callers hear of their own mistakes. The libraries would also print each, outside our format.
void SilenceLibraries() {
  setenv("GRPC_VERBOSITY", "NONE", 0);
#if GOOGLE_PROTOBUF_VERSION < 4022000
  google::protobuf::SetLogHandler(nullptr);
#endif
}

// Each connection takes one. The usual soft limit of 1024 is for programs that call select().
void UseAllDescriptors() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void Serve(const CommandLine& line) {
  // Blocked before any thread starts, so that only sigtimedwait() sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

#ifdef __GLIBC__
  // Each of the allocator's arenas keeps its own peak, and by default there are eight for each
  // core.
  mallopt(M_ARENA_MAX, static_cast<int>(std::max<size_t>(2, line.options.threads)));
#endif
  UseAllDescriptors();
  // Never shut down: at its end the library would wait ten seconds for connections that have gone.
  grpc_init();
  // Debian builds Abseil with this debugging aid on, at a twentieth of a small call's time.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Options options = line.options;
  std::optional<Privacy> privacy;
  if (line.is_private) privacy.emplace(options);
  Server server(options);
  if (privacy) privacy->Announce(options);
  if (const std::string http = server.http_address(); !http.empty())
    Log(Level::kInfo, fmt::format("serving HTTP on {} for metrics, probes and REST", http),
        {{"http_address", http}});
  Log(Level::kInfo,
      fmt::format("listening on {} with {} threads, {} MiB, {} kernels and data in {}",
                  server.address(), options.threads, options.memory >> 20, line.instruction_set,
                  options.data_dir),
      {{"address", server.address()}});
  const timespec second{.tv_sec = 1, .tv_nsec = 0};
  while (sigtimedwait(&stop_signals, nullptr, &second) < 0) server.Tidy();
  Log(Level::kInfo, "stopping");
  // A call that hangs on the disk cannot be interrupted. The data is safe at any moment.
  std::thread([last_moment = std::max(options.grace_seconds, 10.0) + 5] {
    std::this_thread::sleep_for(std::chrono::duration<double>(last_moment));
    std::_Exit(0);
  }).detach();
}

}  // namespace
}  // namespace rbm::server

int main(int argc, char** argv) try {
  using namespace rbm::server;
  // A write past the file size limit, or to a closed log, then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  SilenceLibraries();
  const std::optional<CommandLine> line = ParseCommandLine(argc, argv);
  if (!line) return 0;
  if (line->plain_logs) UsePlainLogs();
  if (line->is_private) LogOnlyTrouble();
  rbm::UseInstructionSet(line->instruction_set);
  if (line->backup.empty()) {
    Serve(*line);
  } else {
    BackUp(line->options.data_dir, line->backup);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "rbm-server: %s\n", error.what());
  return 1;
}
