#include "core/evaluate/partition.h"

#include <cmath>

namespace rbm {
namespace {

constexpr size_t kChains = 128;
constexpr size_t kPilotSteps = 500;
constexpr size_t kFewestSteps = 2000;
constexpr size_t kMostFirstSteps = 16'000;
constexpr size_t kGrowth = 4;
// In units of StepCost(): the first run lasts about a second, and the longest about a minute.
constexpr double kFirstWork = 4e10;
constexpr double kLongestWork = 3e12;
// In nats. The width that is accepted doubles with each longer run, since precision gets dearer.
constexpr double kFirstAcceptedWidth = 0.25;

LogPartition Combine(const AisRun& forward_run, const AisRun& reverse_run, size_t steps) {
  constexpr double kSigmas = 3;
  const Estimate forward = LogMeanExp(forward_run.estimates);
  const Estimate reverse = Mean(reverse_run.estimates);
  const double forward_margin = kSigmas * forward.standard_error;
  const double reverse_margin = kSigmas * reverse.standard_error;
  return {.value = forward.value,
          .low = std::min(forward.value - forward_margin, reverse.value - reverse_margin),
          .high = std::max(forward.value + forward_margin, reverse.value + reverse_margin),
          .reverse = reverse.value,
          .steps = steps,
          .reliable = std::abs(forward.value - reverse.value) <= kUnreliableGap};
}

}  // namespace

LogPartition EstimatePartition(const TwoWayRun& run, size_t step_cost, RowsView rows, RandomKey key,
                               Schedule schedule, size_t most_steps) {
  const States start = SpreadRows(rows, kChains);
  const double step_work = static_cast<double>(kChains) * step_cost;
  size_t steps = std::clamp<size_t>(kFirstWork / step_work, kFewestSteps, kMostFirstSteps);
  for (double accepted = kFirstAcceptedWidth;; steps *= kGrowth, accepted *= 2) {
    const auto [forward, reverse] = run(start.view(), steps, schedule, key.With(steps));
    const LogPartition estimate = Combine(forward, reverse, steps);
    const size_t next = steps * kGrowth;
    if (estimate.high - estimate.low <= std::min(accepted, kUnreliableGap) || next > most_steps ||
        next * step_work > kLongestWork) {
      return estimate;
    }
    schedule = forward.improved;
  }
}

LogPartition EstimatePartition(const TemperedRbm& path, RowsView rows, RandomKey key,
                               const Execution& execution, size_t most_steps) {
  const auto run = [&](auto... arguments) { return TwoWayAis(path, arguments..., execution); };
  return EstimatePartition(run, StepCost(path.rbm()), rows, key,
                           ForwardAis(path, kChains, kPilotSteps, {}, key, execution).improved,
                           most_steps);
}

}  // namespace rbm
