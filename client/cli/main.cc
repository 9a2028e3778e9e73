#include <csignal>
#include <cstdlib>

#include "client/cli/files.h"
#include "client/cli/remedies.h"

int main(int argc, char** argv) {
  using namespace rbm::cli;
  // A failure is one line of ours, without gRPC's own log.
  setenv("GRPC_VERBOSITY", "NONE", 0);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const std::optional<Arguments> arguments = ParseArguments(argc, argv);
    if (!arguments) return 0;
    RefuseToOverwriteInputs(*arguments, arguments->output);
    const Session session{*arguments, rbm::Client(arguments->server, arguments->credentials)};
    Outcome outcome;
    const auto run = [&] { outcome = arguments->command(session); };
    // A command that a busy server refuses has left nothing behind, but it cannot read a pipe
    // again.
    ReadsOnlyPlainFiles(*arguments) ? session.client.Retry(false, run) : run();
    // A path need not be UTF-8.
    fmt::print(arguments->output == rbm::kStandardStream ? stderr : stdout, "{}\n",
               arguments->json ? outcome.json.dump(-1, ' ', false, Json::error_handler_t::replace)
                               : outcome.text);
    if (std::fflush(stdout) != 0) rbm::FailWithErrno("write", "the standard output");
    return 0;
  } catch (const std::exception&) {
    std::fprintf(stderr, "rbm: %s\n", WithRemedy(rbm::CurrentError()).c_str());
    return 1;
  }
}
