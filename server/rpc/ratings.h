#pragma once

// The calls on a model of ratings that go by people's histories, and not by rows of units.

#include "server/rpc/inference.h"

namespace rbm::server {

// Whether the rows are a long table, or sparse. Other rows take the way of every model.
bool HoldsHistories(const Model& model, const v1::Matrix& rows);
bool HoldsLongTable(const Model& model, const v1::Matrix& rows);

// Returns the number of rows with an unknown item.
size_t EmbedPeople(Call& call, const Model& model, const v1::Matrix& rows,
                   const FeatureQuery& query, v1::Matrix& features);

void FillRatings(Call& call, const Model& model, const v1::ImputeRequest& request,
                 v1::ImputeResponse& response);

void Answer(Call& call, const Snapshot& snapshot, const v1::RecommendRequest& request,
            v1::RecommendResponse& response);

}  // namespace rbm::server
