#include "server/transport/http_routes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <charconv>

#include "proto/wire/limits.h"
#include "proto/wire/status.h"
#include "server/oip/json.h"
#include "server/oip/service.h"
#include "server/transport/inflate.h"

namespace rbm::server {
namespace {

using Clock = std::chrono::steady_clock;
using Wait = Places::Place::Wait;

constexpr const char* kJsonLength = "Inference-Header-Content-Length";
constexpr size_t kMaxBodyBytes = wire::kMaxMessageBytes;
// HTTP callers state no deadline.
constexpr std::chrono::seconds kLongestCall{60};

// A refusal for which HTTP has a status of its own.
class HttpError : public Error {
 public:
  HttpError(int status, ErrorKind kind, const std::string& message)
      : Error(kind, message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// In a catch block.
HttpReply Refusal() {
  try {
    throw;
  } catch (const HttpError& error) {
    return {error.status(), ErrorJson(error.what())};
  } catch (...) {
    const Error error = CurrentError();
    HttpReply reply{wire::HttpStatusOf(error.kind()), ErrorJson(error.what())};
    if (error.kind() == ErrorKind::kUnauthenticated) reply.headers["WWW-Authenticate"] = "Bearer";
    if (error.kind() == ErrorKind::kBusy) reply.headers["Retry-After"] = "1";
    return reply;
  }
}

void RequireFit(uint64_t body_bytes) {
  if (body_bytes <= kMaxBodyBytes) return;
  throw HttpError(
      413, ErrorKind::kResourceExhausted,
      fmt::format("a body has at most {} MiB; send fewer rows at a time", kMaxBodyBytes >> 20));
}

// Without the query, and with the escapes undone.
std::string PathOf(std::string_view target) {
  target = target.substr(0, target.find('?'));
  std::string path;
  for (size_t i = 0; i < target.size(); ++i) {
    uint8_t byte = 0;
    const char* digits = target.data() + i + 1;
    const bool escaped = target[i] == '%' && i + 2 < target.size() &&
                         std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += escaped ? static_cast<char>(byte) : target[i];
    if (escaped) i += 2;
  }
  return path;
}

// The parts of /v2/models/NAME[/versions/VERSION][/ACTION].
struct ModelPath {
  std::string name;
  std::string version;
  std::string action;
};

std::optional<ModelPath> ModelPathOf(const std::string& path) {
  constexpr std::string_view kPrefix = "/v2/models/";
  constexpr size_t kLongest = 500;
  if (!path.starts_with(kPrefix) || path.size() > kLongest) return std::nullopt;
  std::vector<std::string> parts = absl::StrSplit(path.substr(kPrefix.size()), '/');
  if (std::ranges::count(parts, "") != 0) return std::nullopt;
  const bool versioned = parts.size() > 2 && parts[1] == "versions";
  const size_t action = versioned ? 3 : 1;
  if (parts.size() > action + 1) return std::nullopt;
  parts.resize(action + 1);
  return ModelPath{parts[0], versioned ? parts[2] : "", parts[action]};
}

// A REST request as a call of the gRPC method that it stands for. Handlers get and give their
// messages directly.
class RestCall final : public Call, public HttpExchange {
 public:
  using Handler = std::function<HttpReply(RestCall&)>;

  RestCall(Gate& gate, const Gate::Route& route, HttpRequest request, Handler handler)
      : Call(gate.host(), route.lane),
        visit_(gate, route),
        request_(std::move(request)),
        handler_(std::move(handler)) {
    place().set_interrupt([hang_up = request_.hang_up](const char* /*reason*/) { hang_up(); });
  }
  ~RestCall() override {
    if (!ended_) visit_.End(std::make_exception_ptr(Error(ErrorKind::kCancelled, "")), *this);
  }

  // `check` may refuse a caller who has passed the gate.
  std::optional<HttpReply> Enter(const std::function<void(const HttpRequest&)>& check) try {
    visit_.Enter(request_.Header("authorization"), *this);
    check(request_);
    RequireFit(request_.body_bytes.value_or(0));
    if (request_.Header("content-type").starts_with("multipart/form-data"))
      Reject("the body must be JSON, not a form");
    const std::string encoding =
        absl::AsciiStrToLower(std::string(request_.Header("content-encoding")));
    compressed_ = encoding == "gzip" || encoding == "x-gzip" || encoding == "deflate";
    if (!compressed_ && !encoding.empty() && encoding != "identity") {
      throw HttpError(
          415, ErrorKind::kInvalidArgument,
          fmt::format("a body may be compressed with gzip or deflate, not {}", Quote(encoding)));
    }
    place().AwaitCaller(Wait::kForRequest);
    return std::nullopt;
  } catch (...) {
    return EndInFailure();
  }

  std::optional<HttpReply> Take(std::string_view piece) override try {
    Append(piece);
    // The wait starts anew, so that a silent caller gives way before this one.
    place().AwaitCaller(Wait::kForRequest);
    return std::nullopt;
  } catch (...) {
    return EndInFailure();
  }

  HttpReply Answer() override try {
    if (!place().Resume()) Fail(ErrorKind::kBusy, "the call gave way to others; try again shortly");
    deadline_ = Clock::now() + kLongestCall;
    HttpReply reply = handler_(*this);
    ended_ = true;
    visit_.End(nullptr, *this);
    place().AwaitCaller(WaitToSend(reply.body.size()));
    return reply;
  } catch (...) {
    HttpReply refusal = EndInFailure();
    if (HasExpired())
      refusal.body = ErrorJson(fmt::format(
          "a REST call may take {} seconds; send fewer rows at a time", kLongestCall.count()));
    return refusal;
  }

  bool HasExpired() const override { return Clock::now() > deadline_; }

  RestBody TakeBody() {
    if (compressed_) {
      Inflate(std::exchange(body_, ""), [this](std::string_view piece) {
        execution().ThrowIfCancelled();
        Append(piece);
      });
    }
    RestBody body{std::move(body_)};
    const std::string length(request_.Header(absl::AsciiStrToLower(kJsonLength)));
    if (!length.empty() && !absl::SimpleAtoi(length, &body.json_bytes.emplace()))
      Reject("{} must be a number of bytes", kJsonLength);
    return body;
  }

 private:
  bool Receive(grpc::ByteBuffer& /*bytes*/) override { return false; }
  bool Send(const grpc::ByteBuffer& /*bytes*/, bool /*last*/) override { return false; }
  bool IsCancelled() const override { return HasExpired() || request_.caller_has_gone(); }

  void Append(std::string_view piece) {
    RequireFit(body_.size() + piece.size());
    // A string that grows is there three times for a moment.
    Reserve(3 * piece.size(), "the request");
    body_.append(piece);
  }

  // In a catch block.
  HttpReply EndInFailure() {
    ended_ = true;
    visit_.End(std::current_exception(), *this);
    place().Leave();
    std::string().swap(body_);
    ReleaseMemory();
    return Refusal();
  }

  Gate::Visit visit_;
  HttpRequest request_;
  Handler handler_;
  std::string body_;
  bool compressed_ = false;
  bool ended_ = false;
  Clock::time_point deadline_ = Clock::time_point::max();
};

HttpReply Infer(RestCall& call, const ModelPath& path) {
  const RestBody body = call.TakeBody();
  // Each `[],` becomes objects of some 100 bytes.
  call.Reserve(32 * std::min(body.json_bytes.value_or(SIZE_MAX), body.bytes.size()), "the JSON");
  RestRequest request = ParseInferRequest(body);
  request.message.set_model_name(path.name);
  request.message.set_model_version(path.version);
  inference::ModelInferResponse response;
  ModelInfer(call, request.message, response);
  call.Reserve(12 * response.ByteSizeLong(), "the reply");
  RestBody answer = ToRest(response, request);
  HttpReply reply{200, std::move(answer.bytes)};
  if (answer.json_bytes) {
    reply.headers = {{"Content-Type", "application/octet-stream"},
                     {kJsonLength, std::to_string(*answer.json_bytes)}};
  }
  return reply;
}

// `answer` is a gRPC method's handler.
template <typename Request, typename Response, typename ToJson>
RestCall::Handler Describe(void (*answer)(Call&, const Request&, Response&), const ModelPath& path,
                           ToJson to_json) {
  return [=](RestCall& call) {
    Request request;
    Response response;
    if constexpr (requires { request.name(); }) {
      request.set_name(path.name);
      request.set_version(path.version);
    }
    answer(call, request, response);
    return HttpReply{200, to_json(response)};
  };
}

// A request for the metrics, which are served however busy the lanes are, and during a stop.
class Scrape final : public HttpExchange {
 public:
  explicit Scrape(Metrics& metrics) : metrics_(metrics) {}

  std::optional<HttpReply> Take(std::string_view /*piece*/) override { return std::nullopt; }
  HttpReply Answer() override try {
    return {200, metrics_.Text(), {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
  } catch (...) {
    return Refusal();
  }

 private:
  Metrics& metrics_;
};

// Finds what a request's method and path stand for.
class Router {
 public:
  Router(const Options& options, Gate& gate)
      : gate_(gate), local_only_(!gate.access().needs_token() && !options.access.no_auth) {}

  HttpDecision operator()(HttpRequest request) const try {
    const std::string path = PathOf(request.target);
    const std::optional<ModelPath> model = ModelPathOf(path);
    if (request.method == "GET" || request.method == "HEAD")
      return model ? GetModel(*model, std::move(request)) : Get(path, std::move(request));
    if (request.method != "POST" || !model || model->action != "infer") FailUnknownPath();
    return Admit("ModelInfer", std::move(request),
                 [model](RestCall& call) { return Infer(call, *model); });
  } catch (...) {
    return Refusal();
  }

 private:
  [[noreturn]] static void FailUnknownPath() {
    Fail(ErrorKind::kNotFound, "there is no such path");
  }

  HttpDecision Get(const std::string& path, HttpRequest request) const {
    if (path == "/livez" || path == "/v2/health/live") return HttpReply{200, R"({"live":true})"};
    if (path == "/readyz" || path == "/v2/health/ready") {
      const bool ready = gate_.open();
      return HttpReply{ready ? 200 : 503, fmt::format(R"({{"ready":{}}})", ready)};
    }
    if (path == "/metrics") {
      CheckHost(request);
      gate_.access().Require(Role::kRead, request.Header("authorization"));
      return std::make_unique<Scrape>(gate_.metrics());
    }
    if (path != "/v2" && path != "/v2/") FailUnknownPath();
    return Admit("ServerMetadata", std::move(request), Describe(ServerMetadata, {}, ToRestJson));
  }

  HttpDecision GetModel(const ModelPath& path, HttpRequest request) const {
    if (path.action.empty())
      return Admit("ModelMetadata", std::move(request), Describe(ModelMetadata, path, ToRestJson));
    if (path.action == "config") {
      const auto to_json = [](const auto& reply) { return ToRestJson(reply.config()); };
      return Admit("ModelConfig", std::move(request), Describe(ModelConfig, path, to_json));
    }
    if (path.action != "ready") FailUnknownPath();
    const auto to_json = [name = path.name](const auto& reply) {
      if (!reply.ready()) Fail(ErrorKind::kNotFound, "there is no such model or version to serve");
      return fmt::format(R"({{"name":"{}","ready":true}})", name);
    };
    return Admit("ModelReady", std::move(request), Describe(ModelReady, path, to_json));
  }

  HttpDecision Admit(const char* method, HttpRequest request, RestCall::Handler handler) const {
    const Gate::Route& route = gate_.RouteOf(std::string(kOpenInferenceService) + method);
    auto call = std::make_unique<RestCall>(gate_, route, std::move(request), std::move(handler));
    if (auto refusal = call->Enter([this](const HttpRequest& entered) { CheckHost(entered); }))
      return std::move(*refusal);
    return call;
  }

  // Without tokens, a web page could reach the server by pointing its own host name at loopback.
  void CheckHost(const HttpRequest& request) const {
    const std::string host(request.Header("host"));
    if (local_only_ && !host.empty() && !IsLoopback(host) && !IsLoopback(host + ":"))
      Fail(ErrorKind::kPermissionDenied,
           "without a token the server answers only to localhost, not to {}", Quote(host));
  }

  Gate& gate_;
  bool local_only_;
};

}  // namespace

HttpHandler HttpRoutes(const Options& options, Gate& gate) { return Router(options, gate); }

}  // namespace rbm::server
