#pragma once

#include <string>

namespace rbm {

// How to reach a server that has tokens or TLS.
struct Credentials {
  std::string token{};
  // Implied by the three PEM files. Without `ca_file`, the system's authorities vouch for the
  // server.
  bool tls = false;
  std::string ca_file{};
  // For mutual TLS.
  std::string cert_file{};
  std::string key_file{};
};

}  // namespace rbm
