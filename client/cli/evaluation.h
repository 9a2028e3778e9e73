#pragma once

#include "client/cli/describe.h"

namespace rbm::cli {

// Evaluates the arguments' file, in as many calls as it takes, against one estimate of log Z.
Json EvaluateFile(const Session& session, const Pinned& pinned);

TextRows FactsOfEvaluation(const Json& evaluation);

}  // namespace rbm::cli
