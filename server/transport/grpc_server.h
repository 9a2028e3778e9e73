#pragma once

#include "server/transport/grpc_calls.h"

namespace rbm::server {

// Serves the gate's methods, health and reflection, from construction to destruction.
class GrpcServer {
 public:
  GrpcServer(const Options& options, Gate& gate);
  // Cancels the calls that are still in flight, and waits for them.
  ~GrpcServer();

  int port() const { return port_; }
  void TurnUnready();
  void Tidy() { features_.Tidy(); }

 private:
  class Router;

  Gate& gate_;
  FeatureCalls features_;
  std::map<std::string, std::unique_ptr<Router>> services_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

}  // namespace rbm::server
