#include "core/kernels/instruction_set.h"

#include "core/kernels/highway_config.h"

#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cctype>

#include "core/base/error.h"

namespace rbm {
namespace {

// Highway numbers its targets by single bits, the best lowest.
const std::vector<int64_t>& Targets() {
  static const std::vector<int64_t> targets = RunnableTargets(hwy::SupportedTargets());
  return targets;
}

std::string NameOf(int64_t target) {
  std::string name = hwy::TargetName(target);
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name.starts_with("avx3") ? name.replace(0, 4, "avx512") : name;
}

size_t current_index = 0;

}  // namespace

// The whole program is compiled for the static target, so that one always runs. Highway 1.0 does
// not count it as supported on an Arm processor that lacks AES, which no kernel uses.
std::vector<int64_t> RunnableTargets(int64_t supported) {
  std::vector<int64_t> targets;
  for (int64_t left = (supported & HWY_TARGETS) | HWY_STATIC_TARGET; left != 0; left &= left - 1)
    targets.push_back(left & -left);
  return targets;
}

std::vector<std::string> AvailableInstructionSets() {
  std::vector<std::string> names;
  for (const int64_t target : Targets()) names.push_back(NameOf(target));
  return names;
}

std::string CurrentInstructionSet() { return NameOf(Targets()[current_index]); }

void UseInstructionSet(std::string_view name) {
  const std::vector<std::string> names = AvailableInstructionSets();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    Reject("this processor has no instruction set {}; choose from {}", Quote(name),
           fmt::join(names, ", "));
  }
  current_index = found - names.begin();
  hwy::DisableTargets(Targets()[current_index] - 1);
}

}  // namespace rbm
