#pragma once

#include "client/cli/arguments.h"

namespace rbm::mpi {

// docs/scaling.md describes them.
struct CommandLine {
  // As for `rbm train`.
  cli::Arguments arguments;
  std::string start_file;
  std::string checkpoint_file;
  double checkpoint_seconds = 30;
  std::optional<uint32_t> threads;
};

// Empty if the help or the version was asked for, which it prints if `speaks`. Throws at a mistake.
std::optional<CommandLine> ParseCommandLine(int argc, char** argv, bool speaks);

}  // namespace rbm::mpi
