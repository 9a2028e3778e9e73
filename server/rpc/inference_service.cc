#include "server/rpc/ratings.h"
#include "server/rpc/services.h"

namespace rbm::server {
namespace {

template <typename Request, typename Response>
std::shared_ptr<const Snapshot> Pin(Call& call, const Request& request, Response& response) {
  auto snapshot = call.host().registry.cache.Pin(Reference(request.model()));
  response.set_version(snapshot->number);
  return snapshot;
}

void StreamFeatures(Call& call) {
  v1::StreamFeaturesRequest request;
  v1::StreamFeaturesResponse response;
  if (!call.Read(request)) return;
  call.NameModel(request.model());
  const auto snapshot = Pin(call, request, response);
  FeatureQuery query = QueryOf(request, 0, response);
  do {
    ComputeFeatures(call, snapshot->model, request.rows(), query, *response.mutable_features());
    query.first_row += request.rows().rows();
    call.Write(response);
  } while (call.Read(request));
}

template <typename Request, typename Response>
void FromVersion(Call& call, const Request& request, Response& response) {
  Answer(call, *Pin(call, request, response), request, response);
}

}  // namespace

std::vector<Method> InferenceMethods(const Gate& /*gate*/) {
  const auto method = [](const std::string& name, std::function<void(Call&)> run,
                         Lane lane = Lane::kInference) {
    return Method{"/rbm.v1.InferenceService/" + name, Role::kRead, lane, std::move(run)};
  };
  return {
      method("ComputeFeatures",
             Unary(FromVersion<v1::ComputeFeaturesRequest, v1::ComputeFeaturesResponse>),
             Lane::kFeatureQueue),
      method("StreamFeatures", StreamFeatures),
      method("Reconstruct", Unary(FromVersion<v1::ReconstructRequest, v1::ReconstructResponse>)),
      method("Decode", Unary(FromVersion<v1::DecodeRequest, v1::DecodeResponse>)),
      method("Sample", Unary(FromVersion<v1::SampleRequest, v1::SampleResponse>)),
      method("Score", Unary(FromVersion<v1::ScoreRequest, v1::ScoreResponse>)),
      method("Evaluate", Unary(FromVersion<v1::EvaluateRequest, v1::EvaluateResponse>)),
      method("Impute", Unary(FromVersion<v1::ImputeRequest, v1::ImputeResponse>)),
      method("Predict", Unary(FromVersion<v1::PredictRequest, v1::PredictResponse>)),
      method("Recommend", Unary(FromVersion<v1::RecommendRequest, v1::RecommendResponse>)),
  };
}

}  // namespace rbm::server
