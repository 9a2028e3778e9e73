#pragma once

// The Open Inference Protocol's handlers, for gRPC and for REST.

#include "oip/open_inference.pb.h"
#include "server/rpc/call.h"

namespace rbm::server {

inline constexpr const char* kOpenInferenceService = "/inference.GRPCInferenceService/";

void ServerMetadata(Call& call, const inference::ServerMetadataRequest& request,
                    inference::ServerMetadataResponse& response);
void ModelReady(Call& call, const inference::ModelReadyRequest& request,
                inference::ModelReadyResponse& response);
void ModelMetadata(Call& call, const inference::ModelMetadataRequest& request,
                   inference::ModelMetadataResponse& response);
void ModelConfig(Call& call, const inference::ModelConfigRequest& request,
                 inference::ModelConfigResponse& response);
// The reply's contents are always raw.
void ModelInfer(Call& call, const inference::ModelInferRequest& request,
                inference::ModelInferResponse& response);

}  // namespace rbm::server
