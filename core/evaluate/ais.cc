#include "core/evaluate/ais.h"

#include <cmath>
#include <numeric>

#include "core/base/log_sum.h"

namespace rbm {
namespace {

// Block-Gibbs chains on their way along the path.
class Annealer {
 public:
  Annealer(const TemperedRbm& path, States start, RandomKey key, const Execution& execution)
      : path_(path),
        execution_(execution),
        streams_{key},
        visible_(std::move(start)),
        hidden_(path.rbm().hidden.MakeStates(visible_.rows())),
        fields_(visible_.rows(), path.rbm().hidden.size()) {}

  AisRun Run(Direction direction, size_t steps, const Schedule& schedule) {
    return RunAis(std::bind_front(&Annealer::Move, this), visible_.rows(), path_.BaseLogPartition(),
                  direction, steps, schedule);
  }

 private:
  void Move(float from, float to, std::span<double> log_weights) {
    execution_.ThrowIfCancelled();
    constexpr size_t kTaskRows = 16;
    const size_t chains = visible_.rows();
    const std::vector<float> betas(chains, to);
    path_.DrawHidden(visible_.view(), betas, streams_.Draw(Side::kHidden, step_, hidden_.view()),
                     fields_.view(), execution_);
    execution_.ParallelFor(CeilDiv(chains, kTaskRows), chains * fields_.cols() * 32, [&](size_t t) {
      for (size_t r = t * kTaskRows; r < std::min(chains, (t + 1) * kTaskRows); ++r) {
        log_weights[r] += path_.LogRatio(visible_.view(), r, fields_.row(r), from, to);
      }
    });
    path_.DrawVisible(hidden_.view(), betas, streams_.Draw(Side::kVisible, step_, visible_.view()),
                      execution_);
    ++step_;
  }

  const TemperedRbm& path_;
  const Execution& execution_;
  ChainStreams streams_;
  States visible_;
  States hidden_;
  Matrix fields_;
  size_t step_ = 0;
};

}  // namespace

size_t Schedule::StepsIn(size_t piece, size_t total_steps) const {
  // A quarter of the steps is spread evenly: a piece looks easy when chains are stuck in it.
  constexpr double kEvenShare = 0.25;
  const double total = std::accumulate(difficulty_.begin(), difficulty_.end(), 0.0);
  const double earned =
      total > 0 && std::isfinite(total) ? difficulty_[piece] / total : 1.0 / kPieces;
  const double share = kEvenShare / kPieces + (1 - kEvenShare) * earned;
  return std::max<size_t>(1, std::lround(share * total_steps));
}

AisRun RunAis(const AisMove& move, size_t chains, double base, Direction direction, size_t steps,
              const Schedule& schedule) {
  const bool cooling = direction == Direction::kCooling;
  AisRun run{std::vector<double>(chains, base), {}};
  Schedule::PerPiece difficulty{};
  for (size_t done = 0; done < Schedule::kPieces; ++done) {
    const size_t piece = cooling ? done : Schedule::kPieces - 1 - done;
    const size_t piece_steps = schedule.StepsIn(piece, steps);
    const auto beta = [&](size_t step) {
      const double part = static_cast<double>(cooling ? step : piece_steps - step) / piece_steps;
      return static_cast<float>((piece + part) / Schedule::kPieces);
    };
    std::vector<double> log_weights(chains);
    for (size_t step = 0; step < piece_steps; ++step) move(beta(step), beta(step + 1), log_weights);
    for (size_t r = 0; r < chains; ++r)
      run.estimates[r] += cooling ? log_weights[r] : -log_weights[r];
    // A piece's variance falls as 1 / steps, so the sum is least with steps in this proportion.
    difficulty[piece] = Mean(log_weights).standard_error * std::sqrt(piece_steps);
  }
  run.improved = Schedule(difficulty);
  return run;
}

AisRun ForwardAis(const TemperedRbm& path, size_t chains, size_t steps, const Schedule& schedule,
                  RandomKey key, const Execution& execution) {
  key = key.With(Purpose::kForward);
  States start = path.rbm().visible.MakeStates(chains);
  path.DrawFromBase({key}, start.view());
  return Annealer(path, std::move(start), key, execution).Run(Direction::kCooling, steps, schedule);
}

AisRun ReverseAis(const TemperedRbm& path, RowsView start, size_t steps, const Schedule& schedule,
                  RandomKey key, const Execution& execution) {
  key = key.With(Purpose::kReverse);
  // The bound holds for samples of the model, so the rows first settle into it.
  States settled = path.rbm().visible.MakeStates(start.rows());
  RunGibbs(path.rbm(), start, CeilDiv(steps, 10), {key.With(Purpose::kChainStart)}, settled.view(),
           {}, execution);
  return Annealer(path, std::move(settled), key, execution)
      .Run(Direction::kHeating, steps, schedule);
}

std::array<AisRun, 2> TwoWayAis(const TemperedRbm& path, RowsView start, size_t steps,
                                const Schedule& schedule, RandomKey key,
                                const Execution& execution) {
  std::array<AisRun, 2> runs;
  execution.ParallelFor(2, start.rows() * steps * StepCost(path.rbm()), [&](size_t way) {
    runs[way] = way == 0 ? ForwardAis(path, start.rows(), steps, schedule, key, execution)
                         : ReverseAis(path, start, steps, schedule, key, execution);
  });
  return runs;
}

Estimate LogMeanExp(std::span<const double> values) {
  const double log_mean = LogSumExp(values) - std::log(values.size());
  std::vector<double> ratios;
  ratios.reserve(values.size());
  for (const double value : values) ratios.push_back(std::exp(value - log_mean));
  return {log_mean, Mean(ratios).standard_error};
}

Estimate Mean(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / count / std::max(count - 1, 1.0))};
}

}  // namespace rbm
