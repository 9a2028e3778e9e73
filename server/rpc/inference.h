#pragma once

// What the inference calls compute, once their version is pinned.

#include "rbm/v1/inference_service.pb.h"
#include "server/learning/partitions.h"

namespace rbm::server {

struct FeatureQuery {
  v1::Encoding encoding;
  // Set to draw states.
  std::optional<uint64_t> seed;
  size_t first_row;
};

void ComputeFeatures(const Model& model, const v1::Matrix& rows, const FeatureQuery& query,
                     v1::Matrix& features, const Execution& execution);

void Answer(const Model& model, const v1::ReconstructRequest& request,
            v1::ReconstructResponse& response, const Execution& execution);
void Answer(const Model& model, const v1::DecodeRequest& request, v1::DecodeResponse& response,
            const Execution& execution);
void Answer(const Model& model, const v1::SampleRequest& request, v1::SampleResponse& response,
            const Execution& execution);

void Answer(const Model& model, const v1::ImputeRequest& request, v1::ImputeResponse& response,
            const Execution& execution);

// scoring.cc
void Answer(const Snapshot& snapshot, Partitions& partitions, const v1::ScoreRequest& request,
            v1::ScoreResponse& response, const Execution& execution);
void Answer(const Snapshot& snapshot, Partitions& partitions, const v1::EvaluateRequest& request,
            v1::EvaluateResponse& response, const Execution& execution);

}  // namespace rbm::server
