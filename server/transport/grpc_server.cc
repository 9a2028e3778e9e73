#include "server/transport/grpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/server_interceptor.h>
#include <grpcpp/support/sync_stream.h>

#include "health/health_service.pb.h"
#include "proto/wire/limits.h"
#include "proto/wire/secrets.h"
#include "proto/wire/status.h"

namespace rbm::server {
namespace {

using grpc::ByteBuffer;
using Stream = grpc::ServerReaderWriter<ByteBuffer, ByteBuffer>;

constexpr size_t kSmallMessageBytes = 16 << 10;

std::string_view AuthorizationIn(
    const std::multimap<grpc::string_ref, grpc::string_ref>& metadata) {
  const auto found = metadata.find("authorization");
  return found == metadata.end() ? ""
                                 : std::string_view(found->second.data(), found->second.size());
}

grpc::Status StatusOf(const std::optional<Error>& error) {
  return error ? grpc::Status(wire::CodeOf(error->kind()), error->what()) : grpc::Status::OK;
}

// Has a thread to itself.
class BlockingCall final : public Call {
 public:
  BlockingCall(Host& host, Lane lane, grpc::ServerContext& context, Stream& stream)
      : Call(host, lane), context_(context), stream_(stream) {}

 private:
  bool Receive(ByteBuffer& bytes) override { return stream_.Read(&bytes); }
  // A small last message leaves with the status. A large one must be gone before the call's memory
  // counts as free.
  bool Send(const ByteBuffer& bytes, bool last) override {
    if (!last || bytes.Length() > kSmallMessageBytes) return stream_.Write(bytes);
    stream_.WriteLast(bytes, {});
    return true;
  }
  bool IsCancelled() const override {
    return context_.IsCancelled() || std::chrono::system_clock::now() >= context_.deadline();
  }

  grpc::ServerContext& context_;
  Stream& stream_;
};

// gRPC's objects are gone once it has finished.
class CallbackCall final : public QueuedCall {
 public:
  CallbackCall(Gate& gate, const Gate::Route& route, grpc::CallbackServerContext& context,
               const ByteBuffer& request, ByteBuffer& reply)
      : QueuedCall(gate.host()),
        visit_(gate, route),
        context_(context),

        request_(request),
        reply_(reply) {}

  grpc::ServerUnaryReactor* reactor() {
    if (reactor_ == nullptr) reactor_ = context_.DefaultReactor();
    return reactor_;
  }
  // Keeps the call, and so its memory and its place, until its reply has left.
  static grpc::ServerUnaryReactor* Defer(const std::shared_ptr<CallbackCall>& call) {
    struct Keeper final : grpc::ServerUnaryReactor {
      void OnDone() override { delete this; }
      std::shared_ptr<CallbackCall> kept;
    };
    auto* keeper = new Keeper;
    keeper->kept = call;
    return call->reactor_ = keeper;
  }

  void Enter() {
    visit_.Enter(AuthorizationIn(context_.client_metadata()));
    Reserve(request_.Length(), "the request");
  }
  void Finish(const std::exception_ptr& failure) override {
    reactor()->Finish(StatusOf(visit_.End(failure, rows())));
  }

 private:
  bool Receive(ByteBuffer& bytes) override {
    bytes = request_;
    return true;
  }
  bool Send(const ByteBuffer& bytes, bool /*last*/) override {
    reply_ = bytes;
    return true;
  }
  bool IsCancelled() const override { return context_.IsCancelled(); }

  Gate::Visit visit_;
  grpc::CallbackServerContext& context_;
  grpc::ServerUnaryReactor* reactor_ = nullptr;
  const ByteBuffer& request_;
  ByteBuffer& reply_;
};

// Reflection is gRPC's own service, so its calls do not pass the gate.
class ReflectionGuard final : public grpc::experimental::Interceptor {
 public:
  class Factory final : public grpc::experimental::ServerInterceptorFactoryInterface {
   public:
    explicit Factory(const Access& access) : access_(access) {}
    Interceptor* CreateServerInterceptor(grpc::experimental::ServerRpcInfo* info) override {
      const bool reflects = info->method() != nullptr &&
                            std::string_view(info->method()).starts_with("/grpc.reflection.");
      return reflects ? new ReflectionGuard(access_, *info->server_context()) : nullptr;
    }

   private:
    const Access& access_;
  };

  ReflectionGuard(const Access& access, grpc::ServerContextBase& context)
      : access_(access), context_(context) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    using Hook = grpc::experimental::InterceptionHookPoints;
    try {
      if (batch->QueryInterceptionHookPoint(Hook::POST_RECV_INITIAL_METADATA))
        access_.Require(Role::kRead, AuthorizationIn(*batch->GetRecvInitialMetadata()));
    } catch (const Error& error) {
      grpc_call_cancel_with_status(context_.c_call(), GRPC_STATUS_UNAUTHENTICATED, error.what(),
                                   nullptr);
    }
    batch->Proceed();
  }

 private:
  const Access& access_;
  grpc::ServerContextBase& context_;
};

std::shared_ptr<grpc::ServerCredentials> CredentialsFor(const AccessOptions& access) {
  if (access.tls_cert.empty()) return grpc::InsecureServerCredentials();
  const bool mutual = !access.tls_client_ca.empty();
  grpc::SslServerCredentialsOptions tls(
      mutual ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
             : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  tls.pem_key_cert_pairs.push_back(
      {wire::ReadSecret(access.tls_key), wire::ReadSecret(access.tls_cert)});
  if (mutual) tls.pem_root_certs = wire::ReadSecret(access.tls_client_ca);
  return grpc::SslServerCredentials(tls);
}

void SetLimits(const Options& options, grpc::ServerBuilder& builder) {
  // Otherwise a second server would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(wire::kMaxMessageBytes);
  // gRPC checks the size limit only after it has inflated a message.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // A caller that has vanished gives up its places.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  // Our clients check on us in turn.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // Otherwise a connection's window grows until any number of callers can send whole messages
  // ahead.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  grpc::ResourceQuota quota;
  constexpr size_t kLanesWithThreads = 4;
  constexpr size_t kThreadsToRefuse = 64;
  quota.Resize(MemoryForTransport(options))
      .SetMaxThreads(kLanesWithThreads * options.max_calls + kThreadsToRefuse);
  builder.SetResourceQuota(quota);
}

}  // namespace

grpc::ServerUnaryReactor* GrpcServer::Queue(const Gate::Route& route,
                                            grpc::CallbackServerContext& context,
                                            const ByteBuffer& request, ByteBuffer& reply) {
  const auto call = std::make_shared<CallbackCall>(gate_, route, context, request, reply);
  try {
    call->Enter();
  } catch (...) {
    call->Finish(std::current_exception());
    return call->reactor();
  }
  const bool small = request.Length() <= kSmallMessageBytes;
  if (small && small_calls_.IsEmpty() && AnswerIfQuick(*call)) return call->reactor();
  grpc::ServerUnaryReactor* reactor = CallbackCall::Defer(call);
  (small ? small_calls_ : other_calls_).Add(call);
  return reactor;
}

// Takes the place of a generated service, with the same calls into gRPC. Methods get their messages
// as bytes, so that nothing is parsed, and but for the queue nothing is read, before the gate has
// let the call in.
class GrpcServer::Router final : public grpc::Service {
 public:
  void Add(GrpcServer& server, const Gate::Route& route) {
    using grpc::internal::RpcMethod;
    using grpc::internal::RpcServiceMethod;
    if (route.lane == Lane::kFeatureQueue) {
      AddMethod(new RpcServiceMethod(route.path.c_str(), RpcMethod::NORMAL_RPC, nullptr));
      MarkMethodRawCallback(methods_++,
                            new grpc::internal::CallbackUnaryHandler<ByteBuffer, ByteBuffer>(
                                [&server, &route](grpc::CallbackServerContext* context,
                                                  const ByteBuffer* request, ByteBuffer* reply) {
                                  return server.Queue(route, *context, *request, *reply);
                                }));
      return;
    }
    const auto serve = [&gate = server.gate_, &route](
                           Router* /*self*/, grpc::ServerContext* context, Stream* stream) {
      Gate::Visit visit(gate, route);
      BlockingCall call(gate.host(), route.lane, *context, *stream);
      return StatusOf(
          visit.Run(AuthorizationIn(context->client_metadata()), call, [&] { route.run(call); }));
    };
    AddMethod(new RpcServiceMethod(
        route.path.c_str(), RpcMethod::BIDI_STREAMING,
        new grpc::internal::BidiStreamingHandler<Router, ByteBuffer, ByteBuffer>(serve, this)));
    ++methods_;
  }

 private:
  int methods_ = 0;
};

GrpcServer::GrpcServer(const Options& options, Gate& gate)
    : gate_(gate),
      other_calls_(2 * options.threads + 2, gate.metrics()),
      small_calls_(options.threads, gate.metrics(), &other_calls_) {
  grpc::EnableDefaultHealthCheckService(true);
  // Naming a message keeps its file in the program, where reflection finds it.
  std::ignore = grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  builder.AddListeningPort(options.listen, CredentialsFor(options.access), &port_);
  SetLimits(options, builder);
  if (gate.access().needs_token()) {
    std::vector<std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface>> guards;
    guards.push_back(std::make_unique<ReflectionGuard::Factory>(gate.access()));
    builder.experimental().SetInterceptorCreators(std::move(guards));
  }
  for (const Gate::Route& route : gate.routes()) {
    std::unique_ptr<Router>& service = services_[route.path.substr(1, route.path.rfind('/') - 1)];
    if (!service) builder.RegisterService((service = std::make_unique<Router>()).get());
    service->Add(*this, route);
  }
  server_ = builder.BuildAndStart();
  if (!server_) {
    Fail(ErrorKind::kUnavailable,
         "cannot listen on {}: the address is in use or not valid{}; pass another --listen",
         Quote(options.listen),
         options.access.tls_cert.empty() ? "" : ", or the TLS files are no matching PEM files");
  }
  for (const auto& [name, service] : services_)
    server_->GetHealthCheckService()->SetServingStatus(name, true);
}

void GrpcServer::TurnUnready() { server_->GetHealthCheckService()->Shutdown(); }

// The moment is for the last replies to leave. An idle client would hold a longer one to its end.
GrpcServer::~GrpcServer() {
  server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(300));
}

}  // namespace rbm::server
