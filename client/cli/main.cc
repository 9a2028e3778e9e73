#include <csignal>
#include <cstdlib>

#include "client/cli/files.h"

int main(int argc, char** argv) {
  using namespace rbm::cli;
  // A failure is one line of ours, without gRPC's own log.
  setenv("GRPC_VERBOSITY", "NONE", 0);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const std::optional<Arguments> arguments = ParseArguments(argc, argv);
    if (!arguments) return 0;
    RefuseToOverwriteInputs(*arguments, arguments->output);
    const Outcome outcome =
        arguments->command({*arguments, rbm::Client(arguments->server, arguments->credentials)});
    // A path need not be UTF-8.
    fmt::print("{}\n", arguments->json
                           ? outcome.json.dump(-1, ' ', false, Json::error_handler_t::replace)
                           : outcome.text);
    if (std::fflush(stdout) != 0) rbm::FailWithErrno("write", "the standard output");
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rbm: %s\n", OneLine(error.what()).c_str());
    return 1;
  }
}
