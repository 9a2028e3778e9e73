#include "core/train/loop/search.h"

#include <cmath>
#include <utility>

#include "core/evaluate/mode_weights.h"
#include "core/sample/clamping.h"
#include "core/sample/clustering.h"
#include "core/train/loop/divergence.h"
#include "core/train/loop/mode_balance.h"
#include "core/train/loop/rbm_objective.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

using namespace tuning;

double ScoreOf(const RunState& run) { return run.summary.chosen.value().score(); }

// The runs of one SearchForRbm().
class Search {
 public:
  Search(Stages& stages, const TrainingData& data, TrainingOptions options, const Rbm* start)
      : stages_(stages), data_(data), options_(std::move(options)), start_(start) {}

  SearchResult Finish(bool is_sampled) && {
    if (options_.auto_hidden) options_.hidden_units = ChooseHiddenUnits();
    const Recipe recipe = Plan(options_);
    const RunState& best = RunWithEnoughDecay(recipe, 1);
    TrainingSummary summary = stages_.Judged(best, recipe, data_, MakeObjective());
    if (trials_.size() > 1) summary.trials = trials_;
    SearchResult found{RbmWith(best.result[0], data_.train.layer(), recipe.hidden)};
    if (is_sampled) found.rbm = Rounded(std::move(found.rbm));
    if (is_sampled && !options_.epochs) found.clusters = Balance(recipe, found.rbm, summary);
    found.rbm.grid = 0;
    stages_.End(std::move(summary));
    return found;
  }

 private:
  // Each process does this for itself, since any share of the rows has all their clusters.
  Mixture Balance(const Recipe& recipe, Rbm& rbm, TrainingSummary& summary) const {
    const Execution& execution = stages_.execution();
    const RandomKey key(options_.seed);
    const States rows = RowsForClusters(data_, key, [&](MatrixView batch) {
      DrawHoles(rbm, data_.base_means, batch, kFillingSteps, key, execution);
    });
    Mixture clusters = FitMixture(rbm.visible, rows.view(), key, execution);
    if (clusters.size() < 2) return clusters;
    summary.mode_error =
        BalanceModes(rbm, clusters, rows.view(),
                     kBalancingShare * WorkOf(recipe, recipe.updates) / StepCost(rbm),
                     key.With(Purpose::kClusters), execution);
    std::erase_if(summary.diagnoses, [](const Diagnosis& diagnosis) {
      return diagnosis.kind == Diagnosis::Kind::kPoorMixing;
    });
    for (const Diagnosis& diagnosis : DiagnoseRun(summary)) {
      if (diagnosis.kind == Diagnosis::Kind::kPoorMixing) summary.diagnoses.push_back(diagnosis);
    }
    return clusters;
  }

  Recipe Plan(const TrainingOptions& options) const {
    return ChooseRecipe(options, data_.train_rows, data_.train.layer(), data_.share_with_holes);
  }

  Stages::MakeObjective MakeObjective() const {
    return [this](const Recipe& share) {
      const Layer& visible = data_.train.layer();
      return std::make_unique<RbmObjective>(
          share, data_,
          start_ != nullptr ? *start_
                            : InitialRbm(visible, data_.base_means, share.hidden, options_.seed),
          data_.base_means);
    };
  }

  RunState& Run(const Recipe& recipe, double until) {
    RunState& run = stages_.Run(recipe, data_, until, MakeObjective());
    CheckLikelihood(data_.train.layer(), run.summary.chosen.value().train_log_likelihood,
                    recipe.settings);
    runs_.push_back(&run);
    if (data_.valid_rows != 0) {
      trials_.push_back({recipe.hidden.size(), recipe.settings.weight_decay, ScoreOf(run),
                         recipe.settings.chains->sampler});
    }
    return run;
  }

  double WorkOf(const Recipe& recipe, size_t updates) const {
    return updates * UpdateCost(recipe.settings, data_.train.layer(), recipe.hidden);
  }

  // A run that overfits stops early. The work that it leaves goes to one with stronger decay, and
  // to better samples rather than to updates that it would not reach.
  RunState& RunWithEnoughDecay(Recipe recipe, double until) {
    const double all_work = WorkOf(recipe, recipe.updates);
    double work_left = 0;
    const auto run = [&] {
      RunState& ended = Run(recipe, until);
      work_left = WorkOf(recipe, recipe.updates - ended.summary.updates) / all_work;
      return &ended;
    };
    RunState* const first = run();
    RunState* best = first;
    RunState* latest = first;
    double spare_work = kSpareWork;
    const auto wants_more_decay = [&] {
      const TrainingSummary& summary = latest->summary;
      const CurvePoint& chosen = summary.chosen.value();
      if (work_left > kLeastWorkToRetry && Overfits(chosen, summary.curve.back())) return true;
      const bool peaked_early =
          2 * chosen.updates < summary.updates &&
          summary.curve.back().train_log_likelihood > chosen.train_log_likelihood;
      if (latest == first || latest != best || !peaked_early) return false;
      work_left += std::exchange(spare_work, 0);
      return work_left > kLeastWorkToRetry;
    };
    while (recipe.stops_early && !options_.weight_decay && wants_more_decay()) {
      ChainSettings& chains = *recipe.settings.chains;
      recipe.settings.weight_decay *= kRetryDecayFactor;
      const auto affordable = [&] { return work_left * all_work / WorkOf(recipe, 1); };
      while (!options_.gibbs_steps && chains.gibbs_steps * chains.temperatures < kRetryGibbsSteps &&
             affordable() > kRetryUpdatesFactor * latest->summary.chosen.value().updates)
        ++chains.gibbs_steps;
      recipe.updates = std::max(1L, std::lround(affordable()));
      latest = run();
      // Decay that is still too weak changes little, so only a clear loss ends the search.
      const double gain = ScoreOf(*latest) - ScoreOf(*best);
      if (gain < -kNotableValidFall * std::abs(ScoreOf(*best))) break;
      (gain > 0 ? std::exchange(best, latest) : latest)->result.clear();
    }
    return *best;
  }

  // Doubles the size, in shorter runs, until two doublings in a row have not paid.
  size_t ChooseHiddenUnits() {
    constexpr double kShareOfBar = 0.6;
    TrainingOptions options = options_;
    options.effort = options_.effort.value_or(1) * kAutoEffort;
    size_t best_units = 0;
    double best_score = 0;
    for (size_t size = 0; size < kAutoSizes; ++size) {
      const size_t units = kFewestAutoUnits << size;
      if (units * data_.train.cols() > kMaxWeights || (size > 0 && units > 4 * best_units)) break;
      options.hidden_units = units;
      const double score =
          ScoreOf(RunWithEnoughDecay(Plan(options), kShareOfBar * (size + 1) / kAutoSizes));
      for (RunState* trial : runs_) trial->result.clear();
      if (size == 0 || score > best_score + kWorthwhileGain * std::abs(best_score)) {
        best_units = units;
        best_score = score;
      }
    }
    return best_units;
  }

  Stages& stages_;
  const TrainingData& data_;
  TrainingOptions options_;
  const Rbm* start_;
  std::vector<RunState*> runs_;
  std::vector<Trial> trials_;
};

}  // namespace

SearchResult SearchForRbm(Stages& stages, const TrainingData& data, const TrainingOptions& options,
                          const Rbm* start, bool is_sampled) {
  return Search(stages, data, options, start).Finish(is_sampled);
}

// By the time that the modes are weighed, the optimizer's memory is free again.
size_t SearchBytes(const Recipe& recipe, const Layer& visible) {
  const size_t run = TrainingBytes(recipe.settings, visible, recipe.hidden);
  return std::max(run, recipe.stops_early ? run / 2 + ModeWeightBytes(visible, recipe.hidden) : 0);
}

}  // namespace rbm
