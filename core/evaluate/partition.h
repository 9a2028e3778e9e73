#pragma once

#include "core/evaluate/site_sums.h"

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
};

inline LogPartition ExactPartition(double value) {
  return {.value = value, .low = value, .high = value, .reverse = value};
}

// Runs AIS both ways, longer and longer until the two agree or the work reaches a limit. The
// reverse chains start at `rows`, which should be data that the model describes.
LogPartition EstimatePartition(const TemperedRbm& path, RowsView rows, RandomKey key,
                               const Execution& execution = {}, size_t most_steps = 512'000);
LogPartition EstimatePartition(const Sites& sites, RowsView rows, RandomKey key,
                               const Execution& execution = {});

}  // namespace rbm
