#pragma once

#include <string>

#include "core/base/file.h"

namespace rbm::cli {

// Runs the `rbm-server` that lies beside this program, for as long as the object or the process
// lives.
class PrivateServer {
 public:
  // Returns once it answers. Throws the server's own words if it does not start.
  explicit PrivateServer(const std::string& data_dir);
  PrivateServer(const PrivateServer&) = delete;
  PrivateServer& operator=(const PrivateServer&) = delete;
  ~PrivateServer() { Stop(); }

  const std::string& address() const { return address_; }
  // Stops it, and throws how it ended and its last words.
  [[noreturn]] void FailWithLastWords();

 private:
  // Returns the status, as waitpid() gives it.
  int Stop();

  File log_;
  // The server stops when this end of its standard output closes.
  std::unique_ptr<FILE, int (*)(FILE*)> output_{nullptr, std::fclose};
  pid_t process_ = 0;
  std::string address_;
};

}  // namespace rbm::cli
