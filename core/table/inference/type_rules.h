#pragma once

#include "core/table/inference/candidate.h"

namespace rbm {

// Such as `id`, `user_id` and `OrderID`.
bool NamedAsId(const std::string& name);

// Gives each column the type that its survey suggests. One that is categorical for now may yet turn
// out to be an id, by its values, and a binary one to be a count.
void ChooseTypes(const Table& table, const ColumnOptions& options,
                 std::vector<Candidate>& candidates);

}  // namespace rbm
