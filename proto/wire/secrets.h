#pragma once

#include <string>
#include <vector>

namespace rbm::wire {

// The whole of a small file, which may be a pipe.
std::string ReadSecret(const std::string& path);

// One a line, without the spaces around it. Throws if there is none, or one that cannot travel in a
// header. Messages name the `source`, and never a token.
std::vector<std::string> TokensIn(const std::string& text, const std::string& source);

}  // namespace rbm::wire
