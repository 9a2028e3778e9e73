#include "server/store/read_leases.h"

#include <algorithm>
#include <vector>

namespace rbm::server {

void ReadLeases::Note(int64_t number, std::chrono::seconds term,
                      const std::shared_ptr<const void>& snapshot, Clock::time_point now) {
  Lease& lease = leases_[number];
  lease.term = std::max(lease.term, term);
  lease.until = now + lease.term;
  lease.snapshot = snapshot;
}

std::set<int64_t> ReadLeases::Held(const std::function<bool(int64_t)>& is_cached,
                                   Clock::time_point now) {
  std::vector<std::pair<Clock::time_point, int64_t>> by_end;
  for (auto& [number, lease] : leases_) {
    if (lease.snapshot.use_count() > (is_cached(number) ? 1 : 0)) lease.until = now + lease.term;
    by_end.emplace_back(lease.until, number);
  }
  std::ranges::sort(by_end, std::greater());
  std::set<int64_t> held;
  for (const auto& [until, number] : by_end) {
    if (until > now && held.size() < kMostHeld) {
      held.insert(number);
    } else {
      leases_.erase(number);
    }
  }
  return held;
}

}  // namespace rbm::server
