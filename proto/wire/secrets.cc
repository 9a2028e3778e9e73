#include "proto/wire/secrets.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/base/error.h"

namespace rbm::wire {

std::string ReadSecret(const std::string& path) {
  constexpr size_t kLargest = 1 << 20;
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargest, '\0');
  file.read(text.data(), kLargest);
  if (file.gcount() == kLargest) Reject("{} is too large for a token, key or certificate", path);
  if (!file.eof()) FailWithErrno("read", path);
  return text.substr(0, file.gcount());
}

std::vector<std::string> TokensIn(const std::string& text, const std::string& source) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr const char* kSpaces = " \t\r";
  std::istringstream lines(
      text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  std::vector<std::string> tokens;
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(kSpaces) + 1).erase(0, line.find_first_not_of(kSpaces));
    if (line.size() > 1024 ||
        std::ranges::any_of(line, [](unsigned char c) { return c <= ' ' || c > '~'; }))
      Reject(
          "{}: a token is up to 1024 printable ASCII characters without spaces, alone on its line",
          source);
    if (!line.empty()) tokens.push_back(line);
  }
  if (tokens.empty()) Reject("{} holds no token", source);
  return tokens;
}

}  // namespace rbm::wire
