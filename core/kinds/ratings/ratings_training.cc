#include "core/kinds/ratings/ratings_training.h"

#include <numbers>

#include "core/kinds/ratings/ranking_scores.h"
#include "core/train/loop/collapse.h"

namespace rbm {
namespace {

// More units rank no better on a hundred thousand ratings, and each costs a pass over the items in
// every recommendation.
constexpr size_t kChoiceUnits = 128;
// Idle ones fade by themselves, but a pass costs their square.
constexpr size_t kTasteUnits = 16;
constexpr size_t kTasteUnitsOfManyRatings = 32;
constexpr size_t kManyRatings = 1'000'000;

// The tastes' priors settle slowly. So many ratings in all take about a minute.
constexpr double kRatingsInAllPasses = 1e8;
constexpr double kFewestPasses = 20;
constexpr double kMostPasses = 60;
// The directions settle quickly, and ratings that come back after validation move little.
constexpr size_t kChoicePasses = 5;
constexpr size_t kLastPasses = 4;

constexpr float kHeldOutShare = 0.1F;
constexpr size_t kMostHeldOut = 100'000;
constexpr size_t kFewestToHoldOutFrom = 500;

// These are tried on the held-out items. The first of each stands if those are too few.
constexpr std::array<size_t, 5> kHalvedRanks{16, 1, 4, 32, 64};
constexpr std::array<float, 6> kKeennesses{1, 0, 0.5, 2, 4, 8};
constexpr size_t kFewestJudges = 30;

size_t CountOf(const SparseView& histories) {
  return histories.empty() ? 0 : histories.offsets.back();
}

struct Plan {
  explicit Plan(const RatingsTask& task) {
    const TrainingOptions& options = task.options;
    const size_t items = task.histories.cols;
    const size_t ratings = CountOf(task.histories);
    const size_t most = std::min(task.histories.rows(), items);
    if (task.rated) taste_units = ratings < kManyRatings ? kTasteUnits : kTasteUnitsOfManyRatings;
    if (options.hidden_units) {
      if (*options.hidden_units < 2) Reject("a model of ratings needs at least 2 hidden units");
      taste_units = std::min(taste_units, *options.hidden_units / 2);
      choice_units = *options.hidden_units - taste_units;
    } else {
      taste_units = std::min(taste_units, most);
      choice_units = std::min({kChoiceUnits, most, kMaxWeights / items - taste_units});
    }
    constexpr size_t kMostChoiceUnits = 2048;
    if (choice_units > kMostChoiceUnits)
      Reject("a model of ratings has at most {} hidden units", kMostChoiceUnits);
    CheckShape(items, choice_units + taste_units);
    const double usual = task.rated
                             ? std::clamp(kRatingsInAllPasses / ratings, kFewestPasses, kMostPasses)
                             : kChoicePasses;
    passes = options.epochs.value_or(std::ceil(usual * options.effort.value_or(1)));
    if (!task.valid.empty()) return;
    held_out_share = options.valid_fraction.value_or(
        ratings < kFewestToHoldOutFrom ? 0
                                       : std::min(kHeldOutShare, 1.0F * kMostHeldOut / ratings));
  }

  size_t choice_units = 0;
  size_t taste_units = 0;
  size_t passes = 0;
  float held_out_share = 0;
};

RatingScale ScaleOf(const SparseView& histories) {
  RatingScale scale{INFINITY, -INFINITY};
  double count = 0;
  double mean = 0;
  double squares = 0;
  for (const float rating : histories.values) {
    if (std::isnan(rating)) continue;
    scale.low = std::min(scale.low, rating);
    scale.high = std::max(scale.high, rating);
    const double step = rating - mean;
    mean += step / ++count;
    squares += step * (rating - mean);
  }
  scale.mean = static_cast<float>(mean);
  scale.deviation = static_cast<float>(std::sqrt(squares / count));
  return scale;
}

// One call of TrainOnRatings().
class Training {
 public:
  Training(const RatingsTask& task, const TrainingObserver& observer, const Execution& execution)
      : task_(task),
        plan_(task),
        observer_(observer),
        execution_(execution),
        key_(RandomKey(task.options.seed)),
        choices_(task.histories.cols, plan_.choice_units, key_.With(Purpose::kInitialWeights)) {
    if (task.rated) {
      tastes_.emplace(ScaleOf(task.histories), task.histories.cols, plan_.taste_units,
                      key_.With(Purpose::kLayers));
    }
    HoldOut();
    summary_.options = {.kind = std::string(RatingsKind().name),
                        .hidden_units = plan_.choice_units + plan_.taste_units,
                        .epochs = plan_.passes,
                        .seed = task.options.seed};
    summary_.train_rows = CountOf(train_);
    summary_.valid_rows = CountOf(valid_);
    summary_.ratings = {.people = train_.rows()};
  }

  TrainedRatings Run() && {
    Learn(train_, plan_.passes, true);
    if (tastes_ && summary_.chosen && summary_.chosen->valid_error) JudgeTastes();
    if (CountOf(valid_) != 0) Tune();
    if (plan_.held_out_share != 0) Learn(task_.histories, LastPasses(), false);
    if (plan_.passes < (task_.rated ? kFewestPasses / 2 : kChoicePasses - 2)) {
      summary_.diagnoses.push_back(
          {Diagnosis::Kind::kLittleLearned,
           fmt::format("the run was short: {} passes do not settle the model; train for longer",
                       plan_.passes)});
    }
    return {Result(), std::move(summary_)};
  }

 private:
  size_t LastPasses() const {
    return plan_.held_out_share == 0 ? 0 : std::min(plan_.passes, kLastPasses);
  }

  void HoldOut() {
    train_ = task_.histories;
    valid_ = task_.valid;
    if (plan_.held_out_share == 0) return;
    kept_.cols = held_.cols = train_.cols;
    kept_.indices.reserve(CountOf(train_));
    kept_.values.reserve(CountOf(train_));
    const RandomKey key = key_.With(Purpose::kHoldOut);
    for (size_t r = 0; r < train_.rows(); ++r) {
      for (size_t e = train_.offsets[r]; e < train_.offsets[r + 1]; ++e) {
        (key.With(e).Uniform() < plan_.held_out_share ? held_ : kept_)
            .Add(train_.indices[e], train_.values[e]);
      }
      kept_.EndRow();
      held_.EndRow();
    }
    train_ = kept_.view();
    valid_ = held_.view();
  }

  void Learn(const SparseView& histories, size_t passes, bool draws_curve) {
    choices_.Use(histories);
    if (tastes_) tastes_->Use(histories);
    for (size_t pass = 0; pass < passes; ++pass) {
      execution_.ThrowIfCancelled();
      if (!tastes_ || pass < kChoicePasses) choices_.Pass(execution_);
      const double error = tastes_ ? tastes_->Pass(execution_) : 0;
      ++summary_.updates;
      constexpr size_t kMostPoints = 30;
      if (tastes_ && draws_curve && (passes - 1 - pass) % CeilDiv(passes, kMostPoints) == 0)
        AddPoint(error);
      observer_({summary_.updates / (plan_.passes + LastPasses() + 1.0), summary_, 0});
    }
  }

  // Of the held-out ratings. Unset if there are none.
  template <typename Predict>
  std::optional<double> SquaredError(const Predict& predict) const {
    double squares = 0;
    size_t count = 0;
    valid_.ForEach([&](size_t person, size_t item, float rating) {
      if (std::isnan(rating)) return;
      squares += std::pow(rating - predict(person, item), 2);
      ++count;
    });
    return count == 0 ? std::nullopt : std::optional(squares / count);
  }

  // Of a rating, under normal errors that have this mean square.
  static double LogLikelihood(double squared_error) {
    constexpr double kLeast = 1e-12;
    return -0.5 *
           std::log(2 * std::numbers::pi * std::numbers::e * std::max(squared_error, kLeast));
  }

  void AddPoint(double train_error) {
    const TasteTrainer& trainer = tastes_.value();
    CurvePoint point{summary_.updates, static_cast<double>(summary_.updates),
                     LogLikelihood(train_error)};
    point.valid_error = SquaredError([&](size_t person, size_t item) {
      return trainer.tastes().Predict(trainer.FeaturesOf(person), item);
    });
    if (point.valid_error) point.valid_log_likelihood = LogLikelihood(*point.valid_error);
    summary_.curve.push_back(point);
    summary_.chosen = point;
  }

  // Compares them with each item's mean, and with the mean of all, which is where they started.
  void JudgeTastes() {
    const float mean = tastes_.value().tastes().scale.mean;
    constexpr double kPriorRatings = 10;
    std::vector<double> sums(train_.cols, kPriorRatings * mean);
    std::vector<double> counts(train_.cols, kPriorRatings);
    train_.ForEach([&](size_t /*person*/, size_t item, float rating) {
      sums[item] += std::isnan(rating) ? 0 : rating;
      counts[item] += std::isnan(rating) ? 0 : 1;
    });
    const double of_items = SquaredError([&](size_t /*person*/, size_t item) {
                              return sums[item] / counts[item];
                            }).value();
    const double of_all =
        SquaredError([&](size_t /*person*/, size_t /*item*/) { return mean; }).value();
    const double own = summary_.chosen.value().valid_error.value();
    RatingsSummary& ratings = summary_.ratings.value();
    ratings.rmse = std::sqrt(own);
    ratings.rmse_of_item_means = std::sqrt(of_items);
    // In standardized ratings, since the check goes by shares of the likelihood.
    const auto score = [&](double error) { return LogLikelihood(error / std::max(of_all, 1e-12)); };
    RequireNoCollapse({score(own), 1 / std::sqrt(summary_.valid_rows)}, score(of_items),
                      [&] { return score(of_all); });
  }

  void Tune() {
    const std::shared_ptr<RatingsMachine> machine = Result();
    const RankingJudges judges(train_, valid_, *machine, key_.With(Purpose::kMonitor));
    if (judges.size() == 0) return;
    RankingScores best = judges.Score(*machine, execution_);
    const auto attempt = [&](size_t halved_rank, float keenness) {
      if (judges.size() < kFewestJudges) return;
      machine->Tune(choices_.Strengths(halved_rank), keenness);
      const RankingScores scores = judges.Score(*machine, execution_);
      if (scores.gain <= best.gain) return;
      best = scores;
      halved_rank_ = halved_rank;
      keenness_ = keenness;
    };
    for (const float keenness : std::span(kKeennesses).subspan(1)) {
      if (tastes_) attempt(halved_rank_, keenness);
    }
    for (const size_t rank : std::span(kHalvedRanks).subspan(1)) attempt(rank, keenness_);
    RatingsSummary& ratings = summary_.ratings.value();
    ratings.precision = best.precision;
    ratings.precision_of_popularity = judges.ScoreOfPopularity(*machine, execution_).precision;
  }

  std::shared_ptr<RatingsMachine> Result() const {
    return std::make_shared<RatingsMachine>(
        choices_.Result(halved_rank_), tastes_ ? std::optional(tastes_->tastes()) : std::nullopt,
        keenness_);
  }

  const RatingsTask& task_;
  Plan plan_;
  const TrainingObserver& observer_;
  const Execution& execution_;
  RandomKey key_;
  // The views borrow these two, or else the task's.
  SparseRows kept_;
  SparseRows held_;
  SparseView train_;
  SparseView valid_;
  ChoiceTrainer choices_;
  std::optional<TasteTrainer> tastes_;
  size_t halved_rank_ = kHalvedRanks[0];
  float keenness_ = kKeennesses[0];
  TrainingSummary summary_;
};

}  // namespace

size_t CheckRatingsTask(const RatingsTask& task) {
  if (!task.valid.empty() && task.options.valid_fraction)
    Reject("give either validation rows or valid_fraction, not both");
  const Plan plan(task);
  const size_t row_bytes =
      sizeof(float) * Matrix::StrideFor(plan.choice_units + 3 * plan.taste_units + 32);
  // The ratings are there once without those held out, and by item for either part of the model.
  return 24 * CountOf(task.histories) +
         (task.histories.rows() + 5 * task.histories.cols) * row_bytes +
         10 * row_bytes * plan.choice_units + (size_t{16} << 20);
}

TrainedRatings TrainOnRatings(const RatingsTask& task, const TrainingObserver& observer,
                              const Execution& execution) {
  return Training(task, observer, execution).Run();
}

}  // namespace rbm
