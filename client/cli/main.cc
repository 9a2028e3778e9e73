#include <csignal>
#include <cstdlib>

#include "client/cli/files.h"
#include "client/cli/private_server.h"
#include "client/cli/remedies.h"

namespace rbm::cli {
namespace {

Outcome RunAt(const std::string& address, const Arguments& arguments) {
  const Session session{arguments, Client(address, arguments.credentials)};
  Outcome outcome;
  const auto run = [&] { outcome = arguments.command(session); };
  // A command that a busy server refuses has left nothing behind, but it cannot read a pipe again.
  ReadsOnlyPlainFiles(arguments) ? session.client.Retry(false, run) : run();
  return outcome;
}

Outcome Run(const Arguments& arguments) {
  if (arguments.data_dir.empty()) return RunAt(arguments.server, arguments);
  PrivateServer server(arguments.data_dir);
  try {
    return RunAt(server.address(), arguments);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kUnavailable) server.FailWithLastWords();
    throw;
  }
}

}  // namespace
}  // namespace rbm::cli

int main(int argc, char** argv) {
  using namespace rbm::cli;
  // A failure is one line of ours, without gRPC's own log.
  setenv("GRPC_VERBOSITY", "NONE", 0);
  std::signal(SIGXFSZ, SIG_IGN);
  std::optional<Arguments> arguments;
  try {
    arguments = ParseArguments(argc, argv);
    if (!arguments) return 0;
    RefuseToOverwriteInputs(*arguments, arguments->output);
    const Outcome outcome = Run(*arguments);
    // A path need not be UTF-8.
    fmt::print(arguments->output == rbm::kStandardStream ? stderr : stdout, "{}\n",
               arguments->json ? outcome.json.dump(-1, ' ', false, Json::error_handler_t::replace)
                               : outcome.text);
    if (std::fflush(stdout) != 0) rbm::FailWithErrno("write", "the standard output");
    return 0;
  } catch (const std::exception&) {
    std::fprintf(stderr, "rbm: %s\n",
                 WithRemedy(rbm::CurrentError(), arguments ? arguments->data_dir : "").c_str());
    return 1;
  }
}
