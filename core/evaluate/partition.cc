#include "core/evaluate/partition.h"

#include <cmath>

#include "core/evaluate/mixture_ais.h"
#include "core/sample/clustering.h"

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
// With two paths, all later runs together last under half a minute. For that to hold for small
// models, each step is counted with what it costs besides its products.
constexpr double kWorkOnTwoPaths = 2e12;
constexpr size_t kOverheadOfStep = 150'000;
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

double WidthOf(const LogPartition& estimate) { return estimate.high - estimate.low; }

// Runs of AIS on one path, each longer than the last. The first is made at once.
class Runs {
 public:
  Runs(TwoWayRun run, size_t step_cost, RowsView rows, RandomKey key, const Schedule& schedule)
      : run_(std::move(run)), start_(SpreadRows(rows, kChains)), key_(key), schedule_(schedule) {
    Run(std::clamp<size_t>(kFirstWork / kChains / step_cost, kFewestSteps, kMostFirstSteps));
  }

  const LogPartition& estimate() const { return estimate_; }
  bool IsPrecise() const { return WidthOf(estimate_) <= std::min(accepted_, kUnreliableGap); }
  size_t next_steps() const { return estimate_.steps * kGrowth; }
  void Lengthen(size_t steps) {
    accepted_ *= 2;
    Run(steps);
  }

 private:
  void Run(size_t steps) {
    const auto [forward, reverse] = run_(start_.view(), steps, schedule_, key_.With(steps));
    estimate_ = Combine(forward, reverse, steps);
    schedule_ = forward.improved;
  }

  TwoWayRun run_;
  States start_;
  RandomKey key_;
  Schedule schedule_;
  double accepted_ = kFirstAcceptedWidth;
  LogPartition estimate_;
};

Runs RunsFromBase(const TemperedRbm& path, RowsView rows, RandomKey key,
                  const Execution& execution) {
  return {[&](auto... arguments) { return TwoWayAis(path, arguments..., execution); },
          StepCost(path.rbm()), rows, key,
          ForwardAis(path, kChains, kPilotSteps, {}, key, execution).improved};
}

LogPartition LengthenUntilPrecise(Runs runs, size_t step_cost, size_t most_steps) {
  most_steps = std::min<size_t>(most_steps, kLongestWork / kChains / step_cost);
  while (!runs.IsPrecise() && runs.next_steps() <= most_steps) runs.Lengthen(runs.next_steps());
  return runs.estimate();
}

// States of the model near the rows, and a few from wherever cooling ends.
States StatesOfAllModes(const TemperedRbm& path, RowsView rows, RandomKey key,
                        const Execution& execution) {
  constexpr size_t kSettlingSteps = 30;
  States states = SpreadRows(rows, RowsToAnnealFrom(path.rbm().visible));
  States settled = path.rbm().visible.MakeStates(states.rows());
  const size_t cooled = std::max(kFewestRowsInCluster, states.rows() / 32);
  AnnealFromBase(path, kPilotSteps, {key}, settled.view().Slice(0, cooled), execution);
  ForEachBlock(states.rows() - cooled, 2 * kChains, [&](size_t first, size_t count) {
    RunGibbs(path.rbm(), states.view().Slice(cooled + first, count), kSettlingSteps, {key, first},
             settled.view().Slice(cooled + first, count), {}, execution);
  });
  return settled;
}

}  // namespace

LogPartition EstimatePartition(const TwoWayRun& run, size_t step_cost, RowsView rows, RandomKey key,
                               Schedule schedule, size_t most_steps) {
  return LengthenUntilPrecise({run, step_cost, rows, key, schedule}, step_cost, most_steps);
}

LogPartition EstimatePartition(const TemperedRbm& path, RowsView rows, RandomKey key,
                               const Execution& execution, size_t most_steps) {
  return LengthenUntilPrecise(RunsFromBase(path, rows, key, execution), StepCost(path.rbm()),
                              most_steps);
}

size_t RowsToAnnealFrom(const Layer& visible) {
  return std::min<size_t>(2048, RowsToCluster(visible));
}

LogPartition EstimatePartitionOfAllModes(const TemperedRbm& path, RowsView rows, RandomKey key,
                                         const Execution& execution) {
  const size_t step_cost = StepCost(path.rbm());
  Runs from_base = RunsFromBase(path, rows, key, execution);
  if (from_base.IsPrecise()) return from_base.estimate();

  key = key.With(Purpose::kClusters);
  const States states = StatesOfAllModes(path, rows, key, execution);
  const Mixture mixture = FitMixture(path.rbm().visible, states.view(), key, execution);
  const MixturePath modes(path.rbm(), mixture);
  const auto run = [&](auto... arguments) {
    return TwoWayAisOfAllModes(modes, arguments..., execution);
  };
  Runs from_modes(
      run, step_cost, states.view(), key,
      run(SpreadRows(states.view(), kChains).view(), kPilotSteps, Schedule(), key)[0].improved);

  // Forward AIS can miss mass but hardly invent it. So a path is out if the other has found more
  // than it allows. Otherwise the narrower goes on: without separate modes, that is the base's.
  const auto misses = [](const Runs& runs, const Runs& other) {
    return other.estimate().value > runs.estimate().high + kUnreliableGap / 2;
  };
  for (size_t steps_left = kWorkOnTwoPaths / kChains / (step_cost + kOverheadOfStep);;) {
    const bool base_is_better = !misses(from_base, from_modes) &&
                                (misses(from_modes, from_base) ||
                                 WidthOf(from_base.estimate()) < WidthOf(from_modes.estimate()));
    Runs& better = base_is_better ? from_base : from_modes;
    const size_t steps = std::min(steps_left, better.next_steps());
    if (better.IsPrecise() || steps <= better.estimate().steps) return better.estimate();
    better.Lengthen(steps);
    steps_left -= steps;
  }
}

}  // namespace rbm
