#pragma once

#include <thread>

#include "server/rpc/gate.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace rbm::server {

// Serves metrics, probes and the Open Inference Protocol's REST form, from construction to
// destruction, with the same TLS as gRPC.
class HttpServer {
 public:
  HttpServer(const Options& options, Gate& gate);
  ~HttpServer();

  int port() const { return port_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::thread listener_;
};

}  // namespace rbm::server
