#pragma once

#include <memory>
#include <string>
#include <vector>

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace rbm::server {

struct Host;

struct ServerOptions {
  std::string listen = "127.0.0.1:50051";
  std::string data_dir = "rbm-data";
  size_t threads = 1;
};

// Serves from construction to destruction.
class Server {
 public:
  explicit Server(const ServerOptions& options);
  ~Server();

  // With the port filled in, if it was 0.
  const std::string& address() const { return address_; }

 private:
  std::unique_ptr<Host> host_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
  std::string address_;
};

}  // namespace rbm::server
