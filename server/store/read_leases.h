#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <set>

namespace rbm::server {

// Which versions of one model are being read, or were a moment ago. A client that cuts its work
// into several calls names one version in all of them, and online updates must not prune it in
// between. Not thread-safe.
class ReadLeases {
 public:
  using Clock = std::chrono::steady_clock;

  // After a call that has named the version or asked for its description.
  static constexpr std::chrono::seconds kLong{60};
  // After one that took whichever was current. Steady traffic reads every version so, and a caller
  // who wants the same one again is back at once.
  static constexpr std::chrono::seconds kShort{5};
  // Bounds the disk that readers can hold.
  static constexpr size_t kMostHeld = 100;

  // `snapshot` is what the call holds while it runs.
  void Note(int64_t number, std::chrono::seconds term, const std::shared_ptr<const void>& snapshot,
            Clock::time_point now);

  // Renews the leases of calls that still run, and returns those that last longest. A version for
  // which `is_cached` has one owner that is no call.
  std::set<int64_t> Held(const std::function<bool(int64_t)>& is_cached, Clock::time_point now);

 private:
  struct Lease {
    Clock::time_point until;
    std::chrono::seconds term{};
    std::weak_ptr<const void> snapshot;
  };

  std::map<int64_t, Lease> leases_;
};

}  // namespace rbm::server
