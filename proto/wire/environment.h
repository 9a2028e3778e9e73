#pragma once

#include <CLI/CLI.hpp>

namespace rbm::wire {

// The RBM_* variables are meant for a shared server, and must neither open a private one up nor
// break it. So once `choice` is on the command line, no option of `app` reads its variable.
inline void IgnoreVariablesWith(CLI::Option& choice, CLI::App& app) {
  choice.trigger_on_parse()->each([&app](const std::string& /*value*/) {
    for (CLI::Option* option : app.get_options()) option->envname("");
  });
}

}  // namespace rbm::wire
