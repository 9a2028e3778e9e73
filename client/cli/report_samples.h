#pragma once

#include "client/cli/session.h"

namespace rbm::cli {

// The sections of a report that set several hundred samples beside the rows: those of the command's
// file, or without one, what the version knows of its training rows.
std::string CompareSamples(const Session& session, const Pinned& pinned, const Model& model,
                           uint64_t seed);

}  // namespace rbm::cli
