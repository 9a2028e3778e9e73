#include "server/transport/grpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/server_callback_handlers.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/server_interceptor.h>

#include "health/health_service.pb.h"
#include "proto/wire/limits.h"
#include "proto/wire/secrets.h"

namespace rbm::server {
namespace {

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
  // Connections are bounded, so one that is of no use must not stay. Clients reconnect unnoticed.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, 300'000);
  builder.SetMaxReceiveMessageSize(wire::kMaxMessageBytes);
  // gRPC checks the size limit only after it has inflated a message.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // Clients look the name up again when they reconnect, and so find new replicas. Calls in flight
  // go on.
  if (options.connection_seconds != 0)
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                               static_cast<int>(1000 * options.connection_seconds));
  // A caller that has vanished gives up its places.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  // Our clients check on us in turn.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, WindowsMayGrow(options) ? 1 : 0);
  // Each open call may send one window ahead, and one connection's calls must not fill the buffers.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS,
                             static_cast<int>(std::min<size_t>(
                                 MemoryForTransport(options) / 2 / kFixedWindowBytes, INT_MAX)));
  // A waiting call keeps alive the whole of each buffer that it has a part of.
  builder.AddChannelArgument(GRPC_ARG_TCP_MAX_READ_CHUNK_SIZE, 2 * kFixedWindowBytes);
  grpc::ResourceQuota quota;
  constexpr size_t kLanesWithThreads = 4;
  constexpr size_t kThreadsToRefuse = 64;
  quota.Resize(MemoryForTransport(options))
      .SetMaxThreads(kLanesWithThreads * (options.max_calls + Places::kRoomToWait) +
                     kThreadsToRefuse);
  builder.SetResourceQuota(quota);
}

}  // namespace

// Takes the place of a generated service, with the same calls into gRPC. Every method is a stream
// of bytes both ways, so that nothing is read or parsed before the gate has let the call in.
class GrpcServer::Router final : public grpc::Service {
 public:
  void Add(GrpcServer& server, const Gate::Route& route) {
    namespace internal = grpc::internal;
    using grpc::ByteBuffer;
    const auto serve = [&server, &route](Router* /*self*/, grpc::ServerContext* context,
                                         ByteStream* stream) {
      return ServeBlocking(server.gate_, route, *context, *stream);
    };
    AddMethod(new internal::RpcServiceMethod(
        route.path.c_str(), internal::RpcMethod::BIDI_STREAMING,
        new internal::BidiStreamingHandler<Router, ByteBuffer, ByteBuffer>(serve, this)));
    if (route.lane == Lane::kFeatureQueue) {
      const auto begin = [&server, &route](grpc::CallbackServerContext* context) {
        return server.features_.Begin(route, *context);
      };
      MarkMethodRawCallback(methods_,
                            new internal::CallbackBidiHandler<ByteBuffer, ByteBuffer>(begin));
    }
    ++methods_;
  }

 private:
  int methods_ = 0;
};

GrpcServer::GrpcServer(const Options& options, Gate& gate)
    : gate_(gate), features_(options, gate), listener_(std::in_place, options.listen, "--listen") {
  grpc::EnableDefaultHealthCheckService(true);
  // Naming a message keeps its file in the program, where reflection finds it.
  std::ignore = grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      CredentialsFor(options.access));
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
    Fail(ErrorKind::kUnavailable, "cannot start gRPC{}",
         options.access.tls_cert.empty() ? "" : ": the TLS files are no matching PEM files");
  }
  for (const auto& [name, service] : services_)
    server_->GetHealthCheckService()->SetServingStatus(name, true);
  listener_->Start(ConnectionLimits(options).grpc_ceiling, [this](int listening, int connection) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
    parameters.listener_fd = listening;
    parameters.fd = connection;
    acceptor_->HandleNewConnection(&parameters);
  });
}

void GrpcServer::TurnUnready() { server_->GetHealthCheckService()->Shutdown(); }

// The moment is for the last replies to leave. An idle client would hold a longer one to its end.
GrpcServer::~GrpcServer() {
  listener_.reset();
  server_->Shutdown(std::chrono::system_clock::now() + std::chrono::milliseconds(300));
}

}  // namespace rbm::server
