#pragma once

#include "server/transport/grpc_calls.h"
#include "server/transport/listener.h"

namespace grpc::experimental {
class ExternalConnectionAcceptor;
}  // namespace grpc::experimental

namespace rbm::server {

// Serves the gate's methods, health and reflection, from construction to destruction.
class GrpcServer {
 public:
  GrpcServer(const Options& options, Gate& gate);
  // Cancels the calls that are still in flight, and waits for them.
  ~GrpcServer();

  int port() const { return listener_->port(); }
  void TurnUnready();

 private:
  class Router;

  Gate& gate_;
  FeatureCalls features_;
  std::map<std::string, std::unique_ptr<Router>> services_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::optional<Listener> listener_;
};

}  // namespace rbm::server
