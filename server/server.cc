#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "proto/wire/limits.h"
#include "rpc/health_service.pb.h"
#include "server/host.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

constexpr auto kGraceForCalls = std::chrono::seconds(5);

}  // namespace

Server::Server(const ServerOptions& options)
    : host_(std::make_unique<Host>(options.data_dir, options.threads)) {
  grpc::EnableDefaultHealthCheckService(true);
  // Naming a message keeps its file in the program, where reflection finds it.
  grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &port);
  // Otherwise a second server would share the port in silence.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(wire::kMaxMessageBytes);
  // gRPC checks the size limit only after it has inflated a message.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  for (const auto make : {MakeModelService, MakeTrainingService, MakeInferenceService}) {
    builder.RegisterService(services_.emplace_back(make(*host_)).get());
  }
  server_ = builder.BuildAndStart();
  if (!server_) {
    Fail(ErrorKind::kUnavailable,
         "cannot listen on {}: the address is in use or not valid; pass another --listen",
         Quote(options.listen));
  }
  for (const char* service : {"ModelService", "TrainingService", "InferenceService"}) {
    server_->GetHealthCheckService()->SetServingStatus(fmt::format("rbm.v1.{}", service), true);
  }
  address_ = options.listen;
  if (address_.ends_with(":0")) address_.replace(address_.size() - 1, 1, std::to_string(port));
}

Server::~Server() {
  server_->GetHealthCheckService()->Shutdown();
  host_->jobs.Stop();
  server_->Shutdown(std::chrono::system_clock::now() + kGraceForCalls);
}

}  // namespace rbm::server
