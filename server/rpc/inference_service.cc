#include "core/base/random.h"
#include "rbm/v1/inference_service.grpc.pb.h"
#include "server/rpc/call.h"
#include "server/rpc/inference.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

using grpc::ServerContext;
using grpc::Status;

// Also reports the seed.
template <typename Request, typename Response>
FeatureQuery QueryOf(const Request& request, size_t first_row, Response& response) {
  if (!request.sampled()) return {request.encoding(), std::nullopt, first_row};
  response.set_seed(request.has_seed() ? request.seed() : FreshSeed());
  return {request.encoding(), response.seed(), first_row};
}

class InferenceService final : public v1::InferenceService::Service {
 public:
  explicit InferenceService(Host& host) : host_(host) {}

  Status ComputeFeatures(ServerContext* context, const v1::ComputeFeaturesRequest* request,
                         v1::ComputeFeaturesResponse* response) override {
    return Handle(host_, context, [&](const Execution& execution) {
      server::ComputeFeatures(Pin(*request, *response)->model, request->rows(),
                              QueryOf(*request, request->first_row(), *response),
                              *response->mutable_features(), execution);
    });
  }

  Status StreamFeatures(ServerContext* context,
                        grpc::ServerReaderWriter<v1::StreamFeaturesResponse,
                                                 v1::StreamFeaturesRequest>* stream) override {
    return Handle(host_, context, [&](const Execution& execution) {
      v1::StreamFeaturesRequest request;
      v1::StreamFeaturesResponse response;
      if (!stream->Read(&request)) return;
      const auto snapshot = Pin(request, response);
      FeatureQuery query = QueryOf(request, 0, response);
      do {
        server::ComputeFeatures(snapshot->model, request.rows(), query,
                                *response.mutable_features(), execution);
        query.first_row += request.rows().rows();
      } while (stream->Write(response) && stream->Read(&request));
    });
  }

  Status Reconstruct(ServerContext* context, const v1::ReconstructRequest* request,
                     v1::ReconstructResponse* response) override {
    return FromModel(context, *request, *response);
  }

  Status Decode(ServerContext* context, const v1::DecodeRequest* request,
                v1::DecodeResponse* response) override {
    return FromModel(context, *request, *response);
  }

  Status Sample(ServerContext* context, const v1::SampleRequest* request,
                v1::SampleResponse* response) override {
    return FromModel(context, *request, *response);
  }

  Status Score(ServerContext* context, const v1::ScoreRequest* request,
               v1::ScoreResponse* response) override {
    return WithPartition(context, *request, *response);
  }

  Status Evaluate(ServerContext* context, const v1::EvaluateRequest* request,
                  v1::EvaluateResponse* response) override {
    return WithPartition(context, *request, *response);
  }

  Status Impute(ServerContext* context, const v1::ImputeRequest* request,
                v1::ImputeResponse* response) override {
    return FromModel(context, *request, *response);
  }

 private:
  template <typename Request, typename Response>
  std::shared_ptr<const Snapshot> Pin(const Request& request, Response& response) {
    auto snapshot = host_.registry.Pin(Reference(request.model()));
    response.set_version(snapshot->number);
    return snapshot;
  }

  template <typename Request, typename Response>
  Status FromModel(ServerContext* context, const Request& request, Response& response) {
    return Handle(host_, context, [&](const Execution& execution) {
      Answer(Pin(request, response)->model, request, response, execution);
    });
  }

  template <typename Request, typename Response>
  Status WithPartition(ServerContext* context, const Request& request, Response& response) {
    return Handle(host_, context, [&](const Execution& execution) {
      Answer(*Pin(request, response), host_.partitions, request, response, execution);
    });
  }

  Host& host_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeInferenceService(Host& host) {
  return std::make_unique<InferenceService>(host);
}

}  // namespace rbm::server
