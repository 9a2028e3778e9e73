#pragma once

#include <memory>

#include "server/options.h"

namespace rbm::server {

// Serves from construction to destruction.
class Server {
 public:
  explicit Server(const Options& options);
  // Turns unready, checkpoints the jobs, gives the calls in flight their grace, and cancels the
  // rest.
  ~Server();

  // With the ports filled in, if they were 0.
  std::string address() const;
  std::string http_address() const;

  // To be called about once a second.
  void Tidy();

 private:
  struct Parts;
  Options options_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rbm::server
