#include "core/train/monitor.h"

#include <cmath>

#include "core/evaluate/exact.h"
#include "core/sample/clamping.h"

namespace rbm {
namespace {

constexpr double kShareOfWork = 0.06;
// A twentieth of a second, so that even the shortest run has a curve.
constexpr double kLeastWork = 4e9;
constexpr size_t kChainsEachWay = 48;
// In Gibbs steps of one chain.
constexpr double kCostOfFreeEnergy = 0.5;
constexpr double kCostOfStep = 2 * kChainsEachWay * 1.33;
constexpr size_t kFewestSteps = 50;
constexpr size_t kTrustedSteps = 400;
constexpr size_t kMostCheckpoints = 14;
constexpr size_t kMostTrainRows = 1000;
constexpr size_t kMostValidRows = 10'000;
constexpr size_t kMostCells = size_t{1} << 26;
constexpr size_t kMostRowsWithHoles = 400;
constexpr size_t kStepsForHoles = 24;

// A row with holes costs a run of clamped annealing, or as much in mean field, so fewer are scored.
States SampleOf(const RowSet& rows, bool partial, size_t at_most, RandomKey key) {
  return rows.DrawSample(rows.has_holes() || partial
                             ? kMostRowsWithHoles
                             : std::min(at_most, kMostCells / std::max<size_t>(rows.cols(), 1)),
                         key);
}

double CostOf(const States& rows, bool partial) {
  return rows.rows() *
         (partial || HasHoles(rows.view()) ? 1.33 * kStepsForHoles : kCostOfFreeEnergy);
}

}  // namespace

// Small data overfits within a run's first hundredth, so the checkpoints start out dense.
std::vector<size_t> SpaceCheckpoints(size_t updates, size_t count) {
  std::vector<size_t> checkpoints;
  for (size_t i = 1; i <= count; ++i) {
    const size_t at = std::ceil(updates * std::pow(static_cast<double>(i) / count, 2.3));
    if (checkpoints.empty() || at > checkpoints.back()) checkpoints.push_back(at);
  }
  return checkpoints;
}

Monitor::Monitor(const Recipe& recipe, const RowSet& train, const RowSet& valid, Layer base,
                 PartialEnergy partial_energy)
    : key_(RandomKey(recipe.settings.seed).With(Purpose::kMonitor)),
      base_(std::move(base)),
      partial_energy_(std::move(partial_energy)),
      train_(SampleOf(train, partial_energy_ != nullptr, kMostTrainRows, key_)),
      valid_(SampleOf(valid, partial_energy_ != nullptr, kMostValidRows,
                      key_.With(Purpose::kHoldOut))) {
  const double run_work = recipe.updates * UpdateCost(recipe.settings, base_, recipe.hidden);
  const double chain_steps =
      std::max(kShareOfWork * run_work, kLeastWork) / StepCost(base_, recipe.hidden);
  allowance_ = chain_steps / recipe.updates;
  const size_t count = std::clamp<double>(
      chain_steps / (CostOfRows() + kCostOfStep * kTrustedSteps), 1, kMostCheckpoints);
  checkpoints_ = SpaceCheckpoints(recipe.updates, count);
  // A large model affords few checkpoints, and is the very one to overfit before the first.
  const size_t early_enough =
      std::max<size_t>(60, 5 * BatchesInEpoch(recipe.settings, train.size()));
  while (valid.size() != 0 && checkpoints_[0] > early_enough)
    checkpoints_.insert(checkpoints_.begin(), checkpoints_[0] / 3);
}

double Monitor::CostOfRows() const {
  return CostOf(train_, partial_energy_ != nullptr) + CostOf(valid_, partial_energy_ != nullptr);
}

// With holes, one short chain a row errs low, but by much the same at every checkpoint.
double Monitor::MeanFreeEnergy(const Rbm& rbm, const States& rows, States* filled,
                               const Execution& execution) const {
  if (partial_energy_) return partial_energy_(rbm, rows.view(), filled, execution);
  if (!HasHoles(rows.view()))
    return Mean(FreeEnergy(rbm, Side::kVisible, rows.view(), execution)).value;
  const TemperedRbm path(rbm, base_);
  ClampedChains chains(path, rows.view().floats(), {key_}, execution);
  const double energy = -Mean(chains.Anneal(kStepsForHoles)).value;
  if (filled != nullptr) *filled = States(chains.visible());
  return energy;
}

// A checkpoint may spend what the updates since the last one have earned, so the share holds in a
// run that stops early too. Early models are the easy ones to anneal.
Checkpoint Monitor::Score(const Rbm& rbm, size_t updates, Schedule& schedule,
                          const Execution& execution) {
  const auto own = std::ranges::lower_bound(checkpoints_, updates);
  const double earned = allowance_ * (updates - (own == checkpoints_.begin() ? 0 : own[-1]));
  const size_t steps = std::max<double>(kFewestSteps, (earned - CostOfRows()) / kCostOfStep);
  const double states = StatesToEnumerate(rbm);
  const bool enumerate = CanEnumerate(rbm) && states * kCostOfFreeEnergy <= steps * kCostOfStep;
  Checkpoint scored{.updates = updates};
  const double train_energy = MeanFreeEnergy(rbm, train_, &filled_, execution);
  const double log_partition =
      enumerate ? ExactLogPartition(rbm, execution)
                : Reconcile(TwoWayAis(TemperedRbm(rbm, base_),
                                      SpreadRows(train_sample(), kChainsEachWay).view(), steps,
                                      schedule, key_, execution),
                            schedule, scored);
  scored.train_log_likelihood = -train_energy - log_partition;
  if (valid_.rows() != 0) {
    scored.valid_log_likelihood = -MeanFreeEnergy(rbm, valid_, nullptr, execution) - log_partition;
  }
  return scored;
}

// Short runs err in opposite directions, by about as much, so their midpoint is far better than
// either. But a forward run that finds more mass than that is believed: it has met a mode that the
// data does not reach.
double Reconcile(const std::array<AisRun, 2>& runs, Schedule& schedule, Checkpoint& scored) {
  const auto& [forward_run, reverse_run] = runs;
  schedule = forward_run.improved;
  const Estimate forward = Mean(forward_run.estimates);
  const Estimate reverse = Mean(reverse_run.estimates);
  const double log_partition =
      std::max((forward.value + reverse.value) / 2, LogMeanExp(forward_run.estimates).value);
  scored.uncertainty = std::hypot(forward.standard_error, reverse.standard_error);
  scored.mode_error = std::max(0.0, log_partition - reverse.value);
  return log_partition;
}

bool Overfits(const Checkpoint& earlier, const Checkpoint& later) {
  if (!earlier.valid_log_likelihood || !later.valid_log_likelihood) return false;
  const double notable = later.uncertainty + 0.005 * std::abs(*earlier.valid_log_likelihood);
  return *later.valid_log_likelihood < *earlier.valid_log_likelihood - notable &&
         later.train_log_likelihood > earlier.train_log_likelihood;
}

bool Drifts(const Checkpoint& earlier, const Checkpoint& later) {
  const double notable = later.uncertainty + 0.01 * std::abs(earlier.train_log_likelihood);
  return later.train_log_likelihood < earlier.train_log_likelihood - notable;
}

std::vector<Diagnosis> DiagnoseRun(const TrainingSummary& summary) {
  std::vector<Diagnosis> diagnoses;
  if (!summary.chosen) return diagnoses;
  const Checkpoint& chosen = *summary.chosen;
  const Checkpoint& last = summary.curve.back();

  if (Overfits(chosen, last)) {
    diagnoses.push_back(
        {Diagnosis::Kind::kOverfitting,
         fmt::format("the run overfitted: after epoch {:.4g} the validation likelihood fell by "
                     "{:.3g} nats while the training likelihood rose, so that checkpoint was kept; "
                     "more rows would help most",
                     chosen.epochs,
                     chosen.valid_log_likelihood.value() - last.valid_log_likelihood.value())});
  }

  if (!summary.options.sampler) return diagnoses;
  constexpr double kNotableNats = 1;
  constexpr float kStuckSwapRate = 0.02F;
  const auto stuck = std::ranges::min_element(summary.swap_rates);
  if (stuck != summary.swap_rates.end() && *stuck < kStuckSwapRate) {
    diagnoses.push_back({Diagnosis::Kind::kPoorMixing,
                         fmt::format("the chains do not mix: two temperatures swap only {:.1f}% of "
                                     "the time; try more temperatures",
                                     100 * *stuck)});
  } else if (last.mode_error > kNotableNats + last.uncertainty) {
    diagnoses.push_back(
        {Diagnosis::Kind::kPoorMixing,
         fmt::format("the chains do not mix: by epoch {:.4g} the model's modes had the wrong "
                     "weights, at a cost of {:.3g} nats; try the sampler pt or more Gibbs steps",
                     last.epochs, last.mode_error)});
  } else if (Drifts(chosen, last)) {
    diagnoses.push_back(
        {Diagnosis::Kind::kPoorMixing,
         fmt::format("the chains do not mix: after epoch {:.4g} even the training likelihood fell "
                     "by {:.3g} nats, so that checkpoint was kept; try the sampler pt or a lower "
                     "learning rate",
                     chosen.epochs, chosen.train_log_likelihood - last.train_log_likelihood)});
  }
  return diagnoses;
}

}  // namespace rbm
