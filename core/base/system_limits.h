#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace rbm {

// The tightest CPU quota on this process's control group (v1 or v2) and its parents, in cores.
// `root` stands for "/".
std::optional<double> CgroupCpuQuota(const std::filesystem::path& root);

// How many threads can run at once: the cores that we may use, held to the container's quota.
size_t UsableCores();

// The same for memory, in bytes.
std::optional<double> CgroupMemoryLimit(const std::filesystem::path& root);
size_t UsableMemory();

}  // namespace rbm
