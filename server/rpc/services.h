#pragma once

#include <grpcpp/impl/service_type.h>

#include <memory>

namespace rbm::server {

struct Host;

// Each borrows the host.
std::unique_ptr<grpc::Service> MakeModelService(Host& host);
std::unique_ptr<grpc::Service> MakeTrainingService(Host& host);
std::unique_ptr<grpc::Service> MakeInferenceService(Host& host);

}  // namespace rbm::server
