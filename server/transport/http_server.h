#pragma once

#include "server/options.h"
#include "server/transport/http.h"

namespace rbm::server {

// Speaks HTTP/1.1 from construction to destruction, with the same TLS as gRPC. One thread serves
// all connections and waits for none, so idle and slow peers cost only their sockets. It bounds
// their number, their headers and their time, and leaves what requests mean to a handler.
class HttpServer {
 public:
  HttpServer(const Options& options, HttpHandler handler);
  // Waits for the requests that are being answered, and drops the others.
  ~HttpServer();

  int port() const;

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace rbm::server
