#pragma once

#include <optional>

#include "server/options.h"

namespace rbm::server {

struct CommandLine {
  Options options;
  std::string instruction_set;
  bool plain_logs = false;
  // It serves its parent alone. An empty `options.data_dir` then stands for a temporary one.
  bool is_private = false;
  // If set, the program copies the data directory there instead of serving.
  std::string backup;
};

// Options beat RBM_* variables, which beat the configuration file. Empty if it has printed the help
// or the version. Throws at a mistake.
std::optional<CommandLine> ParseCommandLine(int argc, char** argv);

}  // namespace rbm::server
