#pragma once

#include <deque>
#include <optional>

#include "server/ops/metrics.h"
#include "server/rpc/call.h"

namespace rbm::server {

// Every call passes here, over gRPC and HTTP alike: for its token, a place in its lane, and to be
// counted. Thread-safe.
class Gate {
 public:
  struct Route : Method {
    Metrics::Series series;
  };
  class Visit;

  Gate(const Options& options, Host& host);

  Host& host() const { return host_; }
  const Access& access() const { return access_; }
  Metrics& metrics() { return metrics_; }
  const std::deque<Route>& routes() const { return routes_; }
  const Route& RouteOf(std::string_view path) const;

  const Places& PlacesOf(Lane lane) const { return lanes_.at(static_cast<size_t>(lane)); }
  // For refused calls whose requests are read, only to be dropped.
  Places& refused() { return refused_; }
  // Ends some of the calls whose requests may be arriving. Returns false if there is none.
  bool ShedReading();
  bool open() const { return open_; }
  // From now on only health checks get in.
  void Close() { open_ = false; }
  // Returns whether the calls in flight ended in time.
  bool AwaitIdle(std::chrono::duration<double> patience) const;

 private:
  void AddGauges();

  Host& host_;
  Access access_;
  Metrics metrics_;
  std::deque<Route> routes_;
  std::deque<Places> lanes_;
  Places refused_{SIZE_MAX / 2, ""};
  std::atomic<bool> open_ = true;
};

// One call's way through the gate.
class Gate::Visit {
 public:
  Visit(Gate& gate, const Route& route) : gate_(gate), route_(route) {}

  // Throws if the call may not go on. Otherwise the call has a place in its lane.
  void Enter(std::string_view authorization, Call& call);
  // Counts the call. `failure` is null if it succeeded.
  std::optional<Error> End(const std::exception_ptr& failure, const Call& call);

  // Both, with `body` between them.
  std::optional<Error> Run(std::string_view authorization, Call& call,
                           const std::function<void()>& body);

 private:
  Gate& gate_;
  const Route& route_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace rbm::server
