#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "server/options.h"

namespace rbm::server {

// Each may do all that those before it may.
enum class Role { kAnyone, kRead, kWrite };

// Whether only this machine can reach HOST:PORT.
bool IsLoopback(const std::string& address);

// Who may do what. Keeps only the tokens' digests. Thread-safe.
class Access {
 public:
  // Where tokens are needed and none has the write role, one is made in the data directory.
  explicit Access(const Options& options);

  bool needs_token() const { return !tokens_.empty(); }
  // Throws unless the value of an Authorization header grants the role.
  void Require(Role role, std::string_view authorization) const;

 private:
  struct Token {
    std::array<unsigned char, 32> digest;
    Role role;
  };

  // `tokens` has one a line, and `source` says where they are from.
  void Add(const std::string& tokens, Role role, const std::string& source);

  std::vector<Token> tokens_;
};

}  // namespace rbm::server
