#pragma once

// How to read the files that a model is trained on.

#include "client/cli/arguments.h"
#include "rbm/v1/job.pb.h"

namespace rbm::cli {

// For a model that has no columns yet.
ReadOptions TrainingReadOptions(const Arguments& arguments);
// For the validation rows, from those of the training rows.
ReadOptions ValidationReadOptions(ReadOptions options, const TableShape& train);
// One column, without its heading if it has one besides a label for each of `rows`.
Cells ReadLabels(const Arguments& arguments, const std::string& path, size_t rows);

v1::TableTraits TraitsOf(const Arguments& arguments, const TableShape& shape);

}  // namespace rbm::cli
