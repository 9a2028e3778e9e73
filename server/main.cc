#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/kernels/instruction_set.h"
#include "server/server.h"

namespace {

// Every option is also an RBM_* variable. CLI11 drops a variable that fails an option's check in
// silence, so values are checked where they are used.
template <typename Value>
void AddOption(CLI::App& app, std::string name, Value& value, const std::string& help) {
  CLI::Option* option = app.add_option("--" + name, value, help)->capture_default_str();
  for (char& c : name) c = c == '-' ? '_' : static_cast<char>(std::toupper(c));
  option->envname("RBM_" + name);
}

int Run(int argc, char** argv) {
  rbm::server::ServerOptions options{.threads = rbm::UsableCores()};
  std::string instruction_set = rbm::CurrentInstructionSet();
  CLI::App app("Hosts named Restricted Boltzmann Machines over gRPC.", "rbm-server");
  app.set_version_flag("--version", "rbm-server " RBM_VERSION);
  AddOption(app, "listen", options.listen, "HOST:PORT; port 0 picks a free one");
  AddOption(app, "data-dir", options.data_dir, "Where models, datasets and jobs are kept");
  AddOption(app, "threads", options.threads, "Threads that compute; by default the CPU quota");
  AddOption(app, "instruction-set", instruction_set, "Holds the kernels to a lesser one");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }
  constexpr size_t kMostThreads = 1024;
  if (options.threads < 1 || options.threads > kMostThreads) {
    rbm::Reject("--threads must be from 1 to {}", kMostThreads);
  }
  if (options.data_dir.empty()) rbm::Reject("--data-dir must not be empty");
  rbm::UseInstructionSet(instruction_set);

  // Blocked before any thread starts, so that only sigwait() sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);
  // A write past the file size limit, or to a closed log, then fails like any other.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);

  spdlog::set_default_logger(spdlog::stderr_logger_mt("rbm"));
  const rbm::server::Server server(options);
  spdlog::info("listening on {} with {} threads, {} kernels and data in {}", server.address(),
               options.threads, instruction_set, options.data_dir);
  int received = 0;
  sigwait(&stop_signals, &received);
  spdlog::info("stopping");
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rbm-server: %s\n", error.what());
    return 1;
  }
}
