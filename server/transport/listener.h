#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "server/options.h"

namespace rbm::server {

// How the process's descriptors are shared, so that connections to one port leave some for the
// other port and for files. The system gives out the lowest free number, so a connection that gets
// a number above its ceiling shows that so many are in use, whoever holds and closes them.
struct ConnectionLimits {
  explicit ConnectionLimits(const Options& options);

  size_t http_connections;
  int grpc_ceiling;
  int http_ceiling;
};

// Accepts connections at an address until its end, and outlasts any shortage of descriptors or
// memory. gRPC 1.51's own listener stops for good at the first.
class Listener {
 public:
  // Takes ownership of a non-blocking socket. It is called on the listener's threads.
  using Accept = std::function<void(int listening, int connection)>;

  // `address` is HOST:PORT or unix:PATH, and `option` is for messages. Both 0.0.0.0 and [::] stand
  // for all of the machine's addresses, of IPv4 and IPv6.
  Listener(const std::string& address, const char* option);
  ~Listener();

  int port() const { return port_; }
  // Connections whose descriptor reaches `ceiling` are closed instead.
  void Start(int ceiling, const Accept& accept);

 private:
  class Socket;

  void BindPath(const std::string& path);
  void BindHost(const std::string& address);

  std::string address_;
  int port_ = 0;
  std::vector<Socket> sockets_;
  std::vector<std::jthread> threads_;
};

}  // namespace rbm::server
