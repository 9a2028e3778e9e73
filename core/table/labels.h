#pragma once

// The column of a table that a model is to predict.

#include "core/table/inference/column_inference.h"

namespace rbm {

inline constexpr size_t kMaxLabels = 1000;
inline constexpr int32_t kNoLabel = -1;

// The distinct ones, each in its first spelling. Throws unless they can be classes.
// The last two are as in MissingWords::Decide().
std::vector<std::string> InferLabels(const TableScan& scan, size_t column,
                                     const std::vector<std::string>& missing_markers,
                                     const std::vector<std::string>& not_missing = {},
                                     bool declared = false);

// Each row's place among `labels`, or kNoLabel where its cell is missing.
std::vector<int32_t> EncodeLabels(const TableScan& scan, size_t column,
                                  const std::vector<std::string>& labels,
                                  const std::vector<std::string>& missing_markers);

}  // namespace rbm
