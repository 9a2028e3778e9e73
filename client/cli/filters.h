#pragma once

#include "client/cli/session.h"
#include "core/model/model.h"

namespace rbm::cli {

// The report's section on a machine whose filters slide over its rows. Empty for any other.
std::string SlidingFiltersSection(const Model& model);

}  // namespace rbm::cli
