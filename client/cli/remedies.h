#pragma once

#include "core/base/error.h"

namespace rbm::cli {

// An error's message on one line, and after it the option or command that is the remedy for its
// reason.
std::string WithRemedy(const Error& error, std::string_view data_dir = "");

// Gives each `rbm COMMAND` in the text the --data-dir, if there is one, so that it can be pasted.
std::string WithDataDir(const std::string& text, std::string_view data_dir);

}  // namespace rbm::cli
