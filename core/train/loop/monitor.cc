#include "core/train/loop/monitor.h"

#include <cmath>
#include <numeric>

#include "core/evaluate/exact.h"
#include "core/evaluate/mean_field_bound.h"
#include "core/evaluate/mixture_ais.h"
#include "core/sample/clamping.h"
#include "core/sample/clustering.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

using namespace tuning;

// Of one step of AIS both ways, in Gibbs steps of one chain.
constexpr double kCostOfStep = 2 * kScoringChains * kCostOfAnnealing;
// Rows find the modes next to them within a few steps.
constexpr size_t kMostSettlingSteps = 30;
constexpr size_t kMostCells = size_t{1} << 26;

States SampleOf(const RowSet& rows, bool partial, size_t at_most, RandomKey key) {
  at_most = std::min(at_most, kMostCells / std::max<size_t>(rows.cols(), 1));
  return rows.DrawSample(partial ? kScoredRowsWithHoles : at_most, key, kScoredRowsWithHoles);
}

double CostOf(const States& rows, bool partial) {
  const size_t annealed = partial ? rows.rows() : RowsWithHoles(rows.view()).size();
  return annealed * kCostOfAnnealing * kScoringStepsForHoles + rows.rows() * kCostOfFreeEnergy;
}

double GapBetween(const std::array<AisRun, 2>& runs) {
  return std::abs(Mean(runs[1].estimates).value - Mean(runs[0].estimates).value);
}

// What the heaviest modes near some states prove of log Z.
double BoundFrom(const Rbm& rbm, RowsView states, const Execution& execution) {
  constexpr size_t kWitnesses = 8;
  const std::vector<double> energies = FreeEnergy(rbm, Side::kVisible, states, execution);
  std::vector<size_t> places(states.rows());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](size_t r) { return energies[r]; });
  places.resize(std::min(kWitnesses, places.size()));
  return MeanFieldBound(rbm, PickRows(states, places).view(), execution).value;
}

}  // namespace

std::vector<size_t> SpaceCurvePoints(size_t updates, size_t count) {
  std::vector<size_t> points;
  for (size_t i = 1; i <= count; ++i) {
    const size_t at = std::ceil(updates * std::pow(static_cast<double>(i) / count, kCurveSpacing));
    if (points.empty() || at > points.back()) points.push_back(at);
  }
  return points;
}

Monitor::Monitor(const Recipe& recipe, const RowSet& train, const RowSet& valid, Layer base,
                 PartialEnergy partial_energy)
    : key_(RandomKey(recipe.settings.seed).With(Purpose::kMonitor)),
      base_(std::move(base)),
      partial_energy_(std::move(partial_energy)),
      train_(SampleOf(train, partial_energy_ != nullptr, kScoredTrainRows, key_)),
      valid_(SampleOf(valid, partial_energy_ != nullptr, kScoredValidRows,
                      key_.With(Purpose::kHoldOut))) {
  const double run_work = recipe.updates * UpdateCost(recipe.settings, base_, recipe.hidden);
  const double chain_steps =
      std::max(kScoringShare * run_work, kLeastScoringWork) / StepCost(base_, recipe.hidden);
  allowance_ = chain_steps / recipe.updates;
  const size_t count = std::clamp<double>(
      chain_steps / (CostOfRows() + kCostOfStep * kTrustedScoringSteps), 1, kMostCurvePoints);
  scored_updates_ = SpaceCurvePoints(recipe.updates, count);
  // A large model affords few points, and is the very one to overfit before the first.
  const size_t early_enough = std::max(
      kUpdatesToFirstPoint, kEpochsToFirstPoint * BatchesInEpoch(recipe.settings, train.size()));
  while (valid.size() != 0 && scored_updates_[0] > early_enough)
    scored_updates_.insert(scored_updates_.begin(), scored_updates_[0] / 3);
}

double Monitor::CostOfRows() const {
  return CostOf(train_, partial_energy_ != nullptr) + CostOf(valid_, partial_energy_ != nullptr);
}

// With holes, one short chain a row errs low, but by much the same at every point.
double Monitor::MeanFreeEnergy(const Rbm& rbm, const States& rows, States* filled,
                               const Execution& execution) const {
  if (partial_energy_) return partial_energy_(rbm, rows.view(), filled, execution);
  std::vector<double> energies = FreeEnergy(rbm, Side::kVisible, rows.view(), execution);
  const std::vector<size_t> places = RowsWithHoles(rows.view());
  if (places.empty()) return Mean(energies).value;
  const TemperedRbm path(rbm, base_);
  const States known = PickRows(rows.view(), places);
  ClampedChains chains(path, known.view().floats(), {key_}, execution);
  const std::vector<double> estimates = chains.Anneal(kScoringStepsForHoles);
  if (filled != nullptr) *filled = rows;
  for (size_t r = 0; r < places.size(); ++r) {
    energies[places[r]] = -estimates[r];
    if (filled != nullptr)
      CopyRows(chains.visible().Slice(r, 1), filled->view().Slice(places[r], 1));
  }
  return Mean(energies).value;
}

// As in an evaluation, annealing starts from the base, and if its two directions disagree, from
// every mode too.
double Monitor::AnnealLogPartition(const Rbm& rbm, size_t steps, Schedule& schedule,
                                   CurvePoint& scored, const Execution& execution) const {
  States settled = rbm.visible.MakeStates(train_sample().rows());
  RunGibbs(rbm, train_sample(), std::min(kMostSettlingSteps, CeilDiv(steps, 20)), {key_},
           settled.view(), {}, execution);
  const States start = SpreadRows(settled.view(), kScoringChains);
  const auto from_base = TwoWayAis({rbm, base_}, start.view(), steps, schedule, key_, execution);
  double log_partition = CombineShortRuns(from_base, schedule, scored);
  double reverse = log_partition - scored.mode_error;
  const bool disagree = GapBetween(from_base) > kNotableModeError;
  const Mixture clusters =
      disagree ? FitMixture(rbm.visible, settled.view(), key_, execution) : Mixture();
  if (!clusters.empty()) {
    const auto [forward, backward] =
        TwoWayAis(MixturePath(rbm, clusters), start.view(), steps / 2, {}, key_, execution);
    if (GapBetween({forward, backward}) < GapBetween(from_base)) {
      Schedule unused;
      log_partition = CombineShortRuns({forward, backward}, unused, scored);
      reverse = log_partition - scored.mode_error;
    }
    // Forward AIS can miss mass but hardly invent it.
    log_partition = std::max({log_partition, LogMeanExp(forward.estimates).value,
                              LogMeanExp(from_base[0].estimates).value});
  }
  log_partition = std::max(log_partition, BoundFrom(rbm, settled.view(), execution));
  scored.mode_error = log_partition - reverse;
  return log_partition;
}

// A point may spend what the updates since the last one have earned, so the share holds in a
// run that stops early too. Early models are the easy ones to anneal.
CurvePoint Monitor::Score(const Rbm& rbm, size_t updates, Schedule& schedule,
                          const Execution& execution) {
  const auto own = std::ranges::lower_bound(scored_updates_, updates);
  const double earned = allowance_ * (updates - (own == scored_updates_.begin() ? 0 : own[-1]));
  const size_t steps = std::max<double>(kFewestScoringSteps, (earned - CostOfRows()) / kCostOfStep);
  const double states = StatesToEnumerate(rbm);
  const bool enumerate = CanEnumerate(rbm) && states * kCostOfFreeEnergy <= steps * kCostOfStep;
  CurvePoint scored{.updates = updates};
  const double train_energy = MeanFreeEnergy(rbm, train_, &filled_, execution);
  const double log_partition =
      enumerate ? ExactLogPartition(rbm, execution)
                : AnnealLogPartition(rbm, 2 * steps / 3, schedule, scored, execution);
  scored.train_log_likelihood = -train_energy - log_partition;
  if (valid_.rows() != 0) {
    scored.valid_log_likelihood = -MeanFreeEnergy(rbm, valid_, nullptr, execution) - log_partition;
  }
  return scored;
}

// Short runs err in opposite directions, by about as much, so their midpoint is far better than
// either. But a forward run that finds more mass than that is believed: it has met a mode that the
// data does not reach.
double CombineShortRuns(const std::array<AisRun, 2>& runs, Schedule& schedule, CurvePoint& scored) {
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

bool Overfits(const CurvePoint& earlier, const CurvePoint& later) {
  if (!earlier.valid_log_likelihood || !later.valid_log_likelihood) return false;
  const double notable =
      later.uncertainty + kNotableValidFall * std::abs(*earlier.valid_log_likelihood);
  return *later.valid_log_likelihood < *earlier.valid_log_likelihood - notable &&
         later.train_log_likelihood > earlier.train_log_likelihood;
}

bool Drifts(const CurvePoint& earlier, const CurvePoint& later) {
  const double notable =
      later.uncertainty + kNotableTrainFall * std::abs(earlier.train_log_likelihood);
  return later.train_log_likelihood < earlier.train_log_likelihood - notable;
}

std::vector<Diagnosis> DiagnoseRun(const TrainingSummary& summary) {
  std::vector<Diagnosis> diagnoses;
  if (!summary.chosen) return diagnoses;
  const CurvePoint& chosen = *summary.chosen;
  const CurvePoint& last = summary.curve.back();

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
  const auto stuck = std::ranges::min_element(summary.swap_rates);
  if (stuck != summary.swap_rates.end() && *stuck < kStuckSwapRate) {
    diagnoses.push_back({Diagnosis::Kind::kPoorMixing,
                         fmt::format("the chains do not mix: two temperatures swap only {:.1f}% of "
                                     "the time; try more temperatures",
                                     100 * *stuck)});
  } else if (summary.mode_error.value_or(last.mode_error - last.uncertainty) > kNotableModeError) {
    diagnoses.push_back(
        {Diagnosis::Kind::kPoorMixing,
         fmt::format(
             "the chains do not mix: the model's modes have the wrong weights, at a cost of "
             "{:.3g} nats; try more Gibbs steps or weight decay",
             summary.mode_error.value_or(last.mode_error))});
  } else if (Drifts(chosen, last)) {
    diagnoses.push_back(
        {Diagnosis::Kind::kPoorMixing,
         fmt::format("the chains do not mix: after epoch {:.4g} even the training likelihood fell "
                     "by {:.3g} nats, so that checkpoint was kept; try a lower learning rate",
                     chosen.epochs, chosen.train_log_likelihood - last.train_log_likelihood)});
  }
  return diagnoses;
}

}  // namespace rbm
