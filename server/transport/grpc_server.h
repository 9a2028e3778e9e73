#pragma once

#include "server/rpc/feature_queue.h"
#include "server/rpc/gate.h"

namespace grpc {
class CallbackServerContext;
class Server;
class ServerUnaryReactor;
}  // namespace grpc

namespace rbm::server {

// Serves the gate's methods, health and reflection, from construction to destruction.
class GrpcServer {
 public:
  GrpcServer(const Options& options, Gate& gate);
  // Cancels the calls that are still in flight, and waits for them.
  ~GrpcServer();

  int port() const { return port_; }
  void TurnUnready();

 private:
  class Router;

  grpc::ServerUnaryReactor* Queue(const Gate::Route& route, grpc::CallbackServerContext& context,
                                  const grpc::ByteBuffer& request, grpc::ByteBuffer& reply);

  Gate& gate_;
  // Apart, so that a one-row call never waits behind a slow one.
  FeatureQueue other_calls_;
  FeatureQueue small_calls_;
  std::map<std::string, std::unique_ptr<Router>> services_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

}  // namespace rbm::server
