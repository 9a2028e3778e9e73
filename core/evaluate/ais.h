#pragma once

// Annealed importance sampling (Neal 2001), forwards from the base and in reverse from the data.

#include <array>
#include <functional>
#include <vector>

#include "core/sample/tempered.h"

namespace rbm {

// How a run's steps are shared among equal pieces of the path from beta 0 to 1.
class Schedule {
 public:
  static constexpr size_t kPieces = 25;
  using PerPiece = std::array<double, kPieces>;

  Schedule() { difficulty_.fill(1); }
  explicit Schedule(const PerPiece& difficulty) : difficulty_(difficulty) {}

  size_t StepsIn(size_t piece, size_t total_steps) const;
  const PerPiece& difficulty() const { return difficulty_; }

 private:
  PerPiece difficulty_{};
};

struct AisRun {
  // Each chain's estimate of log Z.
  std::vector<double> estimates;
  // The sharing of steps that would have given this run the least variance.
  Schedule improved;
};

enum class Direction { kCooling, kHeating };

// Takes all chains from one beta to the next, and adds to their log importance weights.
using AisMove = std::function<void(float from, float to, std::span<double> log_weights)>;

// Carries chains of any kind along the whole path. `base` is log Z at beta 0.
AisRun RunAis(const AisMove& move, size_t chains, double base, Direction direction, size_t steps,
              const Schedule& schedule);

// The mean of exp(estimate) is Z. A run that is too short tends to give too little, which flatters
// the model.
AisRun ForwardAis(const TemperedRbm& path, size_t chains, size_t steps, const Schedule& schedule,
                  RandomKey key, const Execution& execution = {});

// Heats one chain from each row of `start`. If those are typical of the model, the mean estimate
// is at least log Z: a run that is too short errs against the model.
AisRun ReverseAis(const TemperedRbm& path, RowsView start, size_t steps, const Schedule& schedule,
                  RandomKey key, const Execution& execution = {});

// One run each way, side by side, with as many chains as `start` has rows. Forward is first.
std::array<AisRun, 2> TwoWayAis(const TemperedRbm& path, RowsView start, size_t steps,
                                const Schedule& schedule, RandomKey key,
                                const Execution& execution = {});

struct Estimate {
  double value = 0;
  double standard_error = 0;
};

// The logarithm of the mean of exp(value).
Estimate LogMeanExp(std::span<const double> values);
Estimate Mean(std::span<const double> values);

}  // namespace rbm
