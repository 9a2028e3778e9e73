#include "core/base/system_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>

namespace rbm {
namespace {

namespace fs = std::filesystem;

// No limit reads "max" in v2 and -1 in v1.
std::optional<double> QuotaOf(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

std::optional<double> MemoryLimitOf(const fs::path& group) {
  double bytes = 0;
  if (!(std::ifstream(group / "memory.max") >> bytes))
    std::ifstream(group / "memory.limit_in_bytes") >> bytes;
  return bytes > 0 ? std::optional(bytes) : std::nullopt;
}

std::optional<double> Tightest(const fs::path& root, const std::string& controller,
                               std::optional<double> (*limit_of)(const fs::path&)) {
  std::optional<double> tightest;
  const auto consider = [&](const fs::path& group) {
    const std::optional<double> quota = limit_of(group);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  };
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // Each line is "id:controllers:path"; v2 lists no controllers.
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const bool listed = ("," + controllers + ",").find("," + controller + ",") != std::string::npos;
    if (!controllers.empty() && !listed) continue;
    fs::path group = root / "sys/fs/cgroup" / (listed ? controller : "");
    consider(group);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      consider(group /= part);
    }
  }
  return tightest;
}

}  // namespace

std::optional<double> CgroupCpuQuota(const fs::path& root) {
  return Tightest(root, "cpu", QuotaOf);
}

std::optional<double> CgroupMemoryLimit(const fs::path& root) {
  return Tightest(root, "memory", MemoryLimitOf);
}

size_t UsableMemory() {
  const double installed = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(installed, CgroupMemoryLimit("/").value_or(installed));
}

size_t UsableCores() {
  cpu_set_t allowed;
  size_t cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : std::thread::hardware_concurrency();
  if (const std::optional<double> quota = CgroupCpuQuota("/")) {
    cores = std::min(cores, static_cast<size_t>(std::ceil(*quota)));
  }
  return std::max<size_t>(cores, 1);
}

}  // namespace rbm
