#include "server/transport/http_server.h"

#include <httplib.h>

#include <charconv>

#include "proto/wire/limits.h"
#include "proto/wire/status.h"
#include "server/oip/json.h"
#include "server/oip/service.h"

namespace rbm::server {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kJson = "application/json";
constexpr const char* kJsonLength = "Inference-Header-Content-Length";
constexpr int kTooLarge = 413;
constexpr size_t kMaxBodyBytes = wire::kMaxMessageBytes;

// Only newer releases of the library tell.
template <typename AnyRequest>
bool CallerHasGone(const AnyRequest& request) {
  if constexpr (requires { request.is_connection_closed(); }) return request.is_connection_closed();
  return false;
}

// Handlers get and give their messages directly.
class HttpCall final : public Call {
 public:
  HttpCall(Host& host, Lane lane, const Request& request) : Call(host, lane), request_(request) {}

 private:
  bool Receive(grpc::ByteBuffer& /*bytes*/) override { return false; }
  bool Send(const grpc::ByteBuffer& /*bytes*/, bool /*last*/) override { return false; }
  bool IsCancelled() const override {
    return std::chrono::steady_clock::now() > deadline_ || CallerHasGone(request_);
  }

  const Request& request_;
  // HTTP callers state none.
  std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + std::chrono::seconds(60);
};

void Refuse(const Error& error, Response& response) {
  response.status = wire::HttpStatusOf(error.kind());
  if (error.kind() == ErrorKind::kUnauthenticated)
    response.set_header("WWW-Authenticate", "Bearer");
  response.set_content(ErrorJson(error.what()), kJson);
}

class Routes {
 public:
  Routes(const Options& options, Gate& gate)
      : gate_(gate), local_only_(!gate.access().needs_token() && !options.access.no_auth) {}

  void Metrics(const Request& request, Response& response) const try {
    CheckHost(request);
    gate_.access().Require(Role::kRead, request.get_header_value("Authorization"));
    response.set_content(gate_.metrics().Text(), "text/plain; version=0.0.4; charset=utf-8");
  } catch (const Error& error) {
    Refuse(error, response);
  }

  void Ready(Response& response) const {
    const bool ready = gate_.open();
    response.status = ready ? 200 : 503;
    response.set_content(fmt::format(R"({{"ready":{}}})", ready), kJson);
  }

  // `answer(call, message, reply)` is the handler of the gRPC method with this name.
  template <typename Message, typename Reply, typename Finish>
  void Describe(const char* method, void (*answer)(Call&, const Message&, Reply&),
                const Request& request, Response& response, Finish to_json) const {
    Serve(method, request, response, [&](Call& call) {
      Message message;
      Reply reply;
      if constexpr (requires { message.name(); }) {
        message.set_name(request.matches[1].str());
        message.set_version(request.matches[2].str());
      }
      answer(call, message, reply);
      response.set_content(to_json(reply), kJson);
    });
  }

  void Infer(const Request& request, Response& response, const httplib::ContentReader& read) const {
    bool body_was_read = false;
    bool too_large = false;
    Serve("ModelInfer", request, response, [&](Call& call) {
      if (request.is_multipart_form_data()) Reject("the body must be JSON, not a form");
      body_was_read = true;
      const RestBody body = ReadBody(call, request, response, read, too_large);
      // Each `[],` becomes objects of some 100 bytes.
      call.Reserve(32 * body.json_bytes.value_or(body.bytes.size()), "the JSON");
      RestRequest parsed = ParseInferRequest(body);
      parsed.message.set_model_name(request.matches[1].str());
      parsed.message.set_model_version(request.matches[2].str());
      inference::ModelInferResponse reply;
      ModelInfer(call, parsed.message, reply);
      call.Reserve(12 * reply.ByteSizeLong(), "the reply");
      const RestBody answer = ToRest(reply, parsed.binary);
      if (answer.json_bytes) response.set_header(kJsonLength, std::to_string(*answer.json_bytes));
      response.set_content(answer.bytes, answer.json_bytes ? "application/octet-stream" : kJson);
    });
    if (too_large) response.status = kTooLarge;
    if (body_was_read) return;
    // What is left unread would pass for the connection's next request.
    const auto skip = [this](const char* /*bytes*/, size_t /*count*/) {
      return !gate_.host().aborting;
    };
    request.is_multipart_form_data() ? read([](const auto& /*part*/) { return true; }, skip)
                                     : read(skip);
  }

 private:
  // Without tokens, a web page could reach the server by pointing its own host name at loopback.
  void CheckHost(const Request& request) const {
    const std::string host = request.get_header_value("Host");
    if (local_only_ && !host.empty() && !IsLoopback(host) && !IsLoopback(host + ":"))
      Fail(ErrorKind::kPermissionDenied,
           "without a token the server answers only to localhost, not to {}", Quote(host));
  }

  void Serve(const char* method, const Request& request, Response& response,
             const std::function<void(Call&)>& body) const {
    const Gate::Route& route = gate_.RouteOf(std::string(kOpenInferenceService) + method);
    Gate::Visit visit(gate_, route);
    HttpCall call(gate_.host(), route.lane, request);
    const std::optional<Error> error =
        visit.Run(request.get_header_value("Authorization"), call, [&] {
          CheckHost(request);
          body(call);
        });
    if (error) Refuse(*error, response);
  }

  static RestBody ReadBody(Call& call, const Request& request, const Response& response,
                           const httplib::ContentReader& read, bool& too_large) {
    RestBody body;
    std::exception_ptr failure;
    size_t received = 0;
    const bool whole = read([&](const char* bytes, size_t count) {
      if (call.host().aborting) return false;
      received += count;
      try {
        if (failure || received > kMaxBodyBytes) return received <= 2 * kMaxBodyBytes;
        call.Reserve(3 * count, "the request");
        body.bytes.append(bytes, count);
      } catch (const Error&) {
        failure = std::current_exception();
      }
      return true;
    });
    // The library skips a body whose stated length is past the limit.
    too_large = received > kMaxBodyBytes || response.status == kTooLarge;
    if (too_large)
      Fail(ErrorKind::kResourceExhausted, "a body has at most {} MiB; send fewer rows at a time",
           kMaxBodyBytes >> 20);
    if (failure) std::rethrow_exception(failure);
    if (!whole) Reject("the body was cut off, or its encoding is not known");
    if (const std::string length = request.get_header_value(kJsonLength); !length.empty()) {
      const auto [end, error] =
          std::from_chars(length.data(), length.data() + length.size(), body.json_bytes.emplace());
      if (error != std::errc() || *end != 0) Reject("{} must be a number of bytes", kJsonLength);
    }
    return body;
  }

  Gate& gate_;
  bool local_only_;
};

void AddRoutes(httplib::Server& server, const Routes& routes) {
  const std::string model = "/v2/models/([^/]{1,200})(?:/versions/([^/]{1,200}))?";
  const auto as_json = [](const auto& reply) { return ToRestJson(reply); };
  server.Get("/metrics", [=](const Request& request, Response& response) {
    routes.Metrics(request, response);
  });
  server.Get("/livez|/v2/health/live", [](const Request& /*request*/, Response& response) {
    response.set_content(R"({"live":true})", kJson);
  });
  server.Get("/readyz|/v2/health/ready",
             [=](const Request& /*request*/, Response& response) { routes.Ready(response); });
  server.Get("/v2/?", [=](const Request& request, Response& response) {
    routes.Describe("ServerMetadata", ServerMetadata, request, response, as_json);
  });
  server.Get(model, [=](const Request& request, Response& response) {
    routes.Describe("ModelMetadata", ModelMetadata, request, response, as_json);
  });
  server.Get(model + "/config", [=](const Request& request, Response& response) {
    routes.Describe("ModelConfig", ModelConfig, request, response,
                    [](const auto& reply) { return ToRestJson(reply.config()); });
  });
  server.Get(model + "/ready", [=](const Request& request, Response& response) {
    routes.Describe("ModelReady", ModelReady, request, response, [&](const auto& reply) {
      if (!reply.ready()) Fail(ErrorKind::kNotFound, "there is no such model or version to serve");
      return fmt::format(R"({{"name":"{}","ready":true}})", request.matches[1].str());
    });
  });
  server.Post(model + "/infer",
              [=](const Request& request, Response& response, const httplib::ContentReader& read) {
                routes.Infer(request, response, read);
              });
  server.set_error_handler(
      httplib::Server::Handler([](const Request& /*request*/, Response& response) {
        if (response.body.empty())
          response.set_content(
              ErrorJson(response.status == 404 ? "there is no such path"
                                               : "the request is malformed or too large"),
              kJson);
      }));
}

// The library would hold the body of any other request in memory before it looked for a route.
httplib::Server::HandlerResponse RefuseStrayBodies(const Request& request, Response& response) {
  const bool infers = request.method == "POST" && request.path.starts_with("/v2/models/") &&
                      request.path.ends_with("/infer");
  if (request.method == "GET" || request.method == "HEAD" || infers)
    return httplib::Server::HandlerResponse::Unhandled;
  response.status = 404;
  response.set_header("Connection", "close");
  return httplib::Server::HandlerResponse::Handled;
}

std::unique_ptr<httplib::Server> MakeServer(const AccessOptions& access) {
  if (access.tls_cert.empty()) return std::make_unique<httplib::Server>();
  return std::make_unique<httplib::SSLServer>(
      access.tls_cert.c_str(), access.tls_key.c_str(),
      access.tls_client_ca.empty() ? nullptr : access.tls_client_ca.c_str());
}

}  // namespace

HttpServer::HttpServer(const Options& options, Gate& gate) : server_(MakeServer(options.access)) {
  AddRoutes(*server_, Routes(options, gate));
  server_->set_pre_routing_handler(RefuseStrayBodies);
  // A connection has a thread. With more threads than calls may run, probes and refusals get one.
  server_->new_task_queue = [threads = options.max_calls + 32] {
    return new httplib::ThreadPool(threads);
  };
  server_->set_payload_max_length(kMaxBodyBytes)
      .set_tcp_nodelay(true)
      .set_keep_alive_max_count(1000)
      .set_keep_alive_timeout(2);
  // The library's own choice lets a second server share the port.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });

  const std::string& address = options.http_listen;
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[')) host = host.substr(1, host.size() - 2);
  uint16_t port = 0;
  const auto [end, error] =
      std::from_chars(address.data() + colon + 1, address.data() + address.size(), port);
  const bool valid =
      colon != address.npos && error == std::errc() && *end == 0 && server_->is_valid();
  port_ = !valid                              ? -1
          : port == 0                         ? server_->bind_to_any_port(host)
          : server_->bind_to_port(host, port) ? port
                                              : -1;
  if (port_ < 0) {
    Fail(ErrorKind::kUnavailable,
         "cannot listen on {}: the address is in use or no HOST:PORT; pass another --http-listen",
         Quote(address));
  }
  listener_ = std::thread([this] { server_->listen_after_bind(); });
  // A stop before this would go unheard.
  while (!server_->is_running()) std::this_thread::yield();
}

HttpServer::~HttpServer() {
  server_->stop();
  listener_.join();
}

}  // namespace rbm::server
