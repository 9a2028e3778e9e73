#pragma once

// What passes between the HTTP server and what it serves.

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>

namespace rbm::server {

// All of a request but its body.
struct HttpRequest {
  // Empty if it is absent.
  std::string_view Header(const std::string& lower_case_name) const {
    const auto found = headers.find(lower_case_name);
    return found == headers.end() ? std::string_view() : found->second;
  }

  std::string method;
  // As it was sent, with its escapes and its query.
  std::string target;
  // By their names in lower case.
  std::map<std::string, std::string> headers;
  // Unknown if the body comes in chunks.
  std::optional<uint64_t> body_bytes;
  // May be called from any thread during Answer().
  std::function<bool()> caller_has_gone;
  // May be called from any thread at any time. It spares a request that is being answered.
  std::function<void()> hang_up;
};

struct HttpReply {
  int status = 200;
  std::string body;
  std::map<std::string, std::string> headers{{"Content-Type", "application/json"}};
};

// A request that was let in. It lasts until its reply has left, or its connection is lost.
class HttpExchange {
 public:
  virtual ~HttpExchange() = default;

  // For each piece of the body. It must not block. If it refuses, nothing more is called.
  virtual std::optional<HttpReply> Take(std::string_view piece) = 0;
  // After the whole body, on a thread of its own.
  virtual HttpReply Answer() = 0;
};

// Called before any of the body is read, on the thread that serves all connections, so it must not
// block. It answers or refuses at once, or lets the request in.
using HttpDecision = std::variant<HttpReply, std::unique_ptr<HttpExchange>>;
using HttpHandler = std::function<HttpDecision(HttpRequest)>;

}  // namespace rbm::server
