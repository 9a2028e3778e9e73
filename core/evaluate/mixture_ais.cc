#include "core/evaluate/mixture_ais.h"

#include <numeric>

#include "core/base/log_sum.h"

namespace rbm {
namespace {

MixtureRun Run(const MixturePath& path, Direction direction, RowsView start, size_t steps,
               const Schedule& schedule, RandomKey key, const Execution& execution) {
  const bool cooling = direction == Direction::kCooling;
  const ChainStreams streams{key.With(cooling ? Purpose::kForward : Purpose::kReverse)};
  MixtureChains chains(path, start.rows(), streams, execution);
  States visible = path.rbm().visible.MakeStates(start.rows());
  if (cooling) {
    chains.StartInClusters(std::vector<double>(path.shares().begin(), path.shares().end()),
                           visible.view());
  } else {
    RunGibbs(path.rbm(), start, CeilDiv(steps, 10), streams.With(Purpose::kMonitor), visible.view(),
             {}, execution);
    chains.StartAt(visible.view());
  }
  const States at_start = visible;
  const auto move = [&](float from, float to, std::span<double> log_weights) {
    chains.Move(visible.view(), from, to, log_weights, visible.view());
  };
  AisRun run = RunAis(move, start.rows(), 0, direction, steps, schedule);
  return {std::move(run), cooling ? visible : at_start};
}

}  // namespace

std::array<MixtureRun, 2> TwoWayAis(const MixturePath& path, RowsView start, size_t steps,
                                    const Schedule& schedule, RandomKey key,
                                    const Execution& execution) {
  std::array<MixtureRun, 2> runs;
  execution.ParallelFor(2, start.rows() * steps * StepCost(path.rbm()), [&](size_t way) {
    runs[way] = Run(path, way == 0 ? Direction::kCooling : Direction::kHeating, start, steps,
                    schedule, key, execution);
  });
  return runs;
}

std::array<AisRun, 2> TwoWayAisOfAllModes(const MixturePath& path, RowsView start, size_t steps,
                                          const Schedule& schedule, RandomKey key,
                                          const Execution& execution) {
  auto [forward, reverse] = TwoWayAis(path, start, steps, schedule, key, execution);
  // One chain in a corner that cooling seldom finds has a far too high estimate. So small clusters
  // are pooled, and each is taken at its median.
  constexpr size_t kFewestChains = 4;
  std::vector<std::vector<double>> groups(1);
  for (const std::vector<double>& estimates : EstimatesByCluster(path, reverse)) {
    std::vector<double>& group =
        estimates.size() < kFewestChains ? groups[0] : groups.emplace_back();
    group.insert(group.end(), estimates.begin(), estimates.end());
  }
  if (groups[0].size() < kFewestChains) groups.erase(groups.begin());
  std::vector<double> parts;
  for (std::vector<double>& group : groups) {
    std::ranges::sort(group);
    parts.push_back(std::midpoint(group[(group.size() - 1) / 2], group[group.size() / 2]) +
                    std::log(1.0 * group.size() / start.rows()));
  }
  const double log_partition = std::max(Normalize(parts), Mean(reverse.estimates).value);
  // A chain's error counts by its group's part of Z, and a mean hides some of its own chains'.
  reverse.estimates.clear();
  for (size_t g = 0; g < groups.size(); ++g) {
    const auto chains = static_cast<double>(groups[g].size());
    const double mean = Mean(groups[g]).value;
    const double scale = parts[g] * start.rows() / std::sqrt(chains * (chains - 1));
    for (const double estimate : groups[g])
      reverse.estimates.push_back(log_partition + scale * (estimate - mean));
  }
  return {forward, reverse};
}

std::vector<std::vector<double>> EstimatesByCluster(const MixturePath& path,
                                                    const MixtureRun& run) {
  std::vector<std::vector<double>> estimates(path.shares().size());
  for (size_t r = 0;
       const uint32_t k : Assign(path.visible().Scores(run.states.view()), path.shares()))
    estimates[k].push_back(run.estimates[r++]);
  return estimates;
}

}  // namespace rbm
