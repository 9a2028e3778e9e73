#include "server/server.h"

#include "server/ops/log.h"
#include "server/ops/process_memory.h"
#include "server/transport/grpc_server.h"
#include "server/transport/http_routes.h"
#include "server/transport/http_server.h"
#include "server/transport/memory_guard.h"

namespace rbm::server {
namespace {

std::string WithPort(const std::string& address, int port) {
  return address.ends_with(":0") ? address.substr(0, address.size() - 1) + std::to_string(port)
                                 : address;
}

}  // namespace

struct Server::Parts {
  explicit Parts(const Options& options)
      : host(options), gate(options, host), grpc(options, gate), guard(options, gate) {
    if (!options.http_listen.empty()) http.emplace(options, HttpRoutes(options, gate));
  }

  Host host;
  Gate gate;
  GrpcServer grpc;
  MemoryGuard guard;
  std::optional<HttpServer> http;
};

Server::Server(const Options& options)
    : options_(options), parts_(std::make_unique<Parts>(options)) {}

Server::~Server() {
  parts_->grpc.TurnUnready();
  // Clients that watch its health turn to the other replicas meanwhile.
  if (options_.read_only) std::this_thread::sleep_for(std::chrono::milliseconds(300));
  parts_->gate.Close();
  if (parts_->host.jobs) parts_->host.jobs->Stop();
  if (!parts_->gate.AwaitIdle(std::chrono::duration<double>(options_.grace_seconds)))
    Log(Level::kWarning, "cancelling the calls that are still in flight");
  parts_->host.aborting = true;
}

std::string Server::address() const { return WithPort(options_.listen, parts_->grpc.port()); }

std::string Server::http_address() const {
  return parts_->http ? WithPort(options_.http_listen, parts_->http->port()) : "";
}

void Server::Tidy() {
  // A replica could not load them again if its volume went away.
  if (!options_.read_only)
    parts_->host.registry.cache.UnloadIdle(std::chrono::duration<double>(options_.idle_seconds));
  if (!parts_->host.priority.InferenceIsBusy()) ReturnFreedMemory();
}

}  // namespace rbm::server
