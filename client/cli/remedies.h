#pragma once

#include "core/base/error.h"

namespace rbm::cli {

// An error's message on one line, and after it the option or command that is the remedy for its
// reason.
std::string WithRemedy(const Error& error);

}  // namespace rbm::cli
