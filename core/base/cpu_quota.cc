#include "core/base/cpu_quota.h"

#include <sched.h>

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

}  // namespace

std::optional<double> CgroupCpuQuota(const fs::path& root) {
  std::optional<double> tightest;
  const auto consider = [&](const fs::path& group) {
    const std::optional<double> quota = QuotaOf(group);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  };
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // Each line is "id:controllers:path"; v2 lists no controllers.
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const bool has_cpu = ("," + controllers + ",").find(",cpu,") != std::string::npos;
    if (!controllers.empty() && !has_cpu) continue;
    fs::path group = root / "sys/fs/cgroup" / (has_cpu ? "cpu" : "");
    consider(group);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      consider(group /= part);
    }
  }
  return tightest;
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
