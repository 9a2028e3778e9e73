#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rbm {

// The instruction sets that both this build and this processor have, fastest first: "avx512",
// "avx2" and the baselines. Kernels use the first unless told otherwise.
std::vector<std::string> AvailableInstructionSets();

std::string CurrentInstructionSet();

// Not thread-safe: call it while no kernel runs.
void UseInstructionSet(std::string_view name);

// Those of the compiled Highway targets that can run, given the mask of what Highway has detected.
// Best first, and never empty.
std::vector<int64_t> RunnableTargets(int64_t supported);

}  // namespace rbm
