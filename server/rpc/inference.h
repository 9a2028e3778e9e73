#pragma once

// What the inference calls compute, once their version is pinned.

#include "rbm/v1/inference_service.pb.h"
#include "server/rpc/call.h"
#include "server/rpc/reply_rows.h"

namespace rbm::server {

struct FeatureQuery {
  v1::Encoding encoding;
  // Set to draw states.
  std::optional<uint64_t> seed;
  size_t first_row;
  size_t layer = 0;

  std::optional<RandomKey> key() const {
    return seed ? std::optional(RandomKey(*seed)) : std::nullopt;
  }
};

// Also reports the seed.
template <typename Request, typename Response>
FeatureQuery QueryOf(const Request& request, size_t first_row, Response& response) {
  if (!request.sampled()) return {request.encoding(), std::nullopt, first_row, request.layer()};
  response.set_seed(request.has_seed() ? request.seed() : FreshSeed());
  return {request.encoding(), response.seed(), first_row, request.layer()};
}

// Counts the rows, and reserves the memory to answer each with `reply_cells`, of text or of
// numbers.
void PrepareFor(Call& call, const Model& model, size_t rows, size_t reply_cells, bool text = false);
// The same for a reply like the given rows.
void PrepareForVisible(Call& call, const Model& model, size_t rows, const v1::Matrix& given,
                       v1::Encoding asked);

// For calls that may run the model's chains.
inline void ReserveChains(Call& call, const Model& model) {
  call.Reserve(model.machine->ChainBytes(), "the model's chains");
}

v1::Encoding FeatureEncoding(const Model& model, const FeatureQuery& query, v1::Encoding request);

void ComputeFeatures(Call& call, const Model& model, const v1::Matrix& rows,
                     const FeatureQuery& query, v1::Matrix& features);

void Answer(Call& call, const Snapshot& snapshot, const v1::ComputeFeaturesRequest& request,
            v1::ComputeFeaturesResponse& response);
void Answer(Call& call, const Snapshot& snapshot, const v1::ReconstructRequest& request,
            v1::ReconstructResponse& response);
void Answer(Call& call, const Snapshot& snapshot, const v1::DecodeRequest& request,
            v1::DecodeResponse& response);
void Answer(Call& call, const Snapshot& snapshot, const v1::SampleRequest& request,
            v1::SampleResponse& response);

void Answer(Call& call, const Snapshot& snapshot, const v1::ImputeRequest& request,
            v1::ImputeResponse& response);
void Answer(Call& call, const Snapshot& snapshot, const v1::PredictRequest& request,
            v1::PredictResponse& response);

// scoring.cc
void Answer(Call& call, const Snapshot& snapshot, const v1::ScoreRequest& request,
            v1::ScoreResponse& response);
void Answer(Call& call, const Snapshot& snapshot, const v1::EvaluateRequest& request,
            v1::EvaluateResponse& response);

}  // namespace rbm::server
