#pragma once

#include "core/evaluate/ais.h"

namespace rbm {

// In nats. An estimate that may be wrong by more is called unreliable.
inline constexpr double kUnreliableGap = 1;

// What is known of log Z.
struct LogPartition {
  double value = 0;
  double low = 0;
  double high = 0;
  // The estimate from reverse AIS. `value` is the forward one.
  double reverse = 0;
  // Of the last AIS run, or 0 if the value is exact.
  size_t steps = 0;
  bool reliable = true;
  // Keyed the annealing, and keys the draws of rows that are scored against it.
  uint64_t seed = 0;
  // How many different rows the annealing knew. 0 if that is not known.
  size_t rows = 0;

  bool exact() const { return steps == 0; }
};

// One run of AIS each way, as from TwoWayAis().
using TwoWayRun = std::function<std::array<AisRun, 2>(RowsView start, size_t steps,
                                                      const Schedule& schedule, RandomKey key)>;

// Runs AIS both ways, longer and longer until the two agree or the work reaches a limit. The
// reverse chains start at `rows`, which should be data that the model describes. `step_cost` is
// that of one chain.
LogPartition EstimatePartition(const TwoWayRun& run, size_t step_cost, RowsView rows, RandomKey key,
                               Schedule schedule = {}, size_t most_steps = SIZE_MAX);
LogPartition EstimatePartition(const TemperedRbm& path, RowsView rows, RandomKey key,
                               const Execution& execution = {}, size_t most_steps = 512'000);

// How many rows the next function can use.
size_t RowsToAnnealFrom(const Layer& visible);
// If a first run from the base is not precise, chains start from every mode that `rows` or cooling
// lead to.
LogPartition EstimatePartitionOfAllModes(const TemperedRbm& path, RowsView rows, RandomKey key,
                                         const Execution& execution = {});

}  // namespace rbm
