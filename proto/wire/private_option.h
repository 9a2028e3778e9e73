#pragma once

// What both programs do for the option that chooses a private server.

#include <CLI/CLI.hpp>

#include "core/base/error.h"

namespace rbm::wire {

// The RBM_* variables are meant for a shared server, and must neither open a private one up nor
// break it. So once `choice` is on the command line, no option of `app` reads its variable.
inline void IgnoreVariablesWith(CLI::Option& choice, CLI::App& app) {
  choice.trigger_on_parse()->each([&app](const std::string& /*value*/) {
    for (CLI::Option* option : app.get_options()) option->envname("");
  });
}

// For after parsing. CLI11's excludes() would repeat itself in the help of every option.
inline void RefuseBeside(const char* choice, const CLI::App& app,
                         std::initializer_list<const char*> others) {
  for (const char* other : others) {
    if (app.count(choice) != 0 && app.count(other) != 0)
      Reject("{} cannot go with {}", other, choice);
  }
}

}  // namespace rbm::wire
