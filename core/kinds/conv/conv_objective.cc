#include "core/kinds/conv/conv_objective.h"

#include "core/base/eigen.h"
#include "core/kinds/conv/chains.h"
#include "core/kinds/conv/conv_tuning.h"
#include "core/kinds/conv/holes.h"
#include "core/train/loop/monitor.h"

namespace rbm {
namespace {

using namespace conv_tuning;

// Means over some rows of what the energy's parameters multiply.
struct Statistics {
  explicit Statistics(const ConvRbm& rbm)
      : products(rbm.filters().rows(), rbm.filters().cols()),
        hidden(Eigen::ArrayXf::Zero(rbm.bias().size())),
        visible(Eigen::ArrayXf::Zero(rbm.visible().size())) {}

  Statistics(const ConvRbm& rbm, RowsView rows, const Execution& execution) : Statistics(rbm) {
    // The parts do not depend on the threads, and so neither does the rounding of their sum.
    const size_t count = std::min(kMostPartsOfBatch, CeilDiv(rows.rows(), kFewestRowsInPart));
    std::vector<Statistics> parts(count, *this);
    execution.ParallelFor(count, rows.rows() * ConvStepCost(rbm.shape()) / 8, [&](size_t part) {
      RowPass pass(rbm);
      std::vector<float> pooled(rbm.pooled().size());
      for (size_t r = part; r < rows.rows(); r += count) {
        execution.ThrowIfCancelled();
        pass.Take(rows, r);
        parts[part].AddRow(rbm.windows(), pass, pooled);
      }
    });
    for (const Statistics& part : parts) Add(1.0F / rows.rows(), part);
  }

  void AddRow(const Windows& windows, RowPass& pass, std::span<float> pooled) {
    pass.Pool({.pooled = pooled, .means = &pass.hidden()});
    SumWindows(pass.values().data(), windows.taps, windows.places, pass.hidden(), true, products);
    for (size_t unit = 0; unit < pooled.size(); unit += hidden.size())
      hidden += AsArray(pooled.subspan(unit, hidden.size()));
    visible += AsArray(pass.values());
    squares += AsArray(pass.values()).square().sum();
  }

  void Add(float factor, const Statistics& other) {
    AsEigen(products.view()) += factor * AsEigen(other.products.view());
    hidden += factor * other.hidden;
    visible += factor * other.visible;
    squares += factor * other.squares;
  }

  // The first two are summed over the places, and the last over the visible units.
  Matrix products;
  Eigen::ArrayXf hidden;
  Eigen::ArrayXf visible;
  double squares = 0;
};

float PrecisionOf(const Layer& visible) { return visible.discrete() ? 1 : visible.precision[0]; }

Dense FiltersOf(const ConvRbm& rbm) {
  Matrix filters = rbm.filters();
  AsEigen(filters.view()) /= std::sqrt(PrecisionOf(rbm.visible()));
  return {std::move(filters), {rbm.bias()}};
}

Dense BiasesOf(const Layer& visible) {
  std::vector<float> values = visible.bias;
  AsArray(values) /= PrecisionOf(visible);
  if (!visible.discrete()) values.push_back(std::log(PrecisionOf(visible)));
  Matrix unused(1, values.size());
  return {std::move(unused), {std::move(values)}};
}

}  // namespace

std::vector<float> TapMeans(const Windows& windows, std::span<const float> visible_means) {
  Matrix shares(windows.places.size(), 1);
  AsEigen(shares.view()).setConstant(1.0F / shares.rows());
  Matrix sums(windows.taps.size(), 1);
  SumWindows(visible_means.data(), windows.taps, windows.places, shares, false, sums);
  std::vector<float> means(sums.rows());
  AsArray(means) = AsEigen(sums.view()).array();
  return means;
}

ConvObjective::ConvObjective(const Recipe& recipe, const TrainingData& data, const ConvRbm& start,
                             float sparsity_target)
    : recipe_(recipe),
      data_(data),
      start_(start),
      sparsity_target_(sparsity_target),
      key_(recipe.settings.seed),
      base_(LayerWithMeans(start.visible(), data.base_means)),
      filters_(FiltersOf(start), TapMeans(start.windows(), data.base_means)),
      biases_(BiasesOf(start.visible()), std::vector<float>(1)) {}

ConvRbm ConvObjective::RbmOf(const std::vector<Parameters>& values, const ConvRbm& like) {
  Layer visible = like.visible();
  const std::vector<float>& biases = values[1].output_bias;
  const float precision =
      visible.discrete() ? 1
                         : std::clamp(std::exp(biases.back()), kLowestPrecision, kHighestPrecision);
  std::ranges::fill(visible.precision, precision);
  AsArray(visible.bias) = precision * AsArray(std::span(biases).first(visible.size()));
  Matrix filters = values[0].weights;
  AsEigen(filters.view()) *= std::sqrt(precision);
  return like.With(std::move(visible), std::move(filters), values[0].output_bias);
}

Matrix ConvObjective::Whole(const ConvRbm& rbm, RowsView rows, RandomKey key,
                            const Execution& execution) const {
  Matrix whole = ToMatrix(rows);
  if (data_.holes) DrawHoles(rbm, base_, whole.view(), key, execution);
  return whole;
}

void ConvObjective::ComputeGradients(const Batch& batch, const Execution& execution) {
  const ChainSettings& settings = *recipe_.settings.chains;
  const ConvRbm rbm = RbmOf({filters_.block().Current(), biases_.block().Current()}, start_);
  const RandomKey key = key_.With(Purpose::kNegativePhase).With(batch.step);
  const Matrix rows = Whole(rbm, batch.Draw().view(), key, execution);

  if (settings.sampler == Sampler::kCd || batch.step == 0)
    chains.chains = SpreadRows(rows.view(), settings.Samples(batch.count));
  ConvChains samples(rbm, base_, chains.chains.view(), {key}, execution);
  samples.Run(settings.gibbs_steps);
  chains.chains = rbm.visible().MakeStates(samples.visible().rows);
  CopyRows(samples.visible(), chains.chains.view());

  Statistics difference(rbm, rows.view(), execution);
  const Eigen::ArrayXf activity = difference.hidden / rbm.windows().blocks();
  difference.Add(-1, {rbm, samples.visible(), execution});

  // The gradients are those of one block, so that the decay means the same for any size of picture.
  const float per_block = 1.0F / rbm.windows().blocks();
  const float precision = PrecisionOf(rbm.visible());
  AsEigen(filters_.gradient.weights.view()) =
      per_block * std::sqrt(precision) * AsEigen(difference.products.view());
  AsArray(filters_.gradient.hidden) = per_block * difference.hidden;
  if (sparsity_target_ > 0) {
    // The optimizer centres the filters' gradient by that of the biases. The penalty is to move
    // only the biases, so the filters get what centring will take away.
    const Eigen::ArrayXf pull = sparsity_target_ - activity;
    AsArray(filters_.gradient.hidden) += pull;
    AsEigen(filters_.gradient.weights.view()) +=
        AsArray(filters_.state.input_means).matrix() * pull.matrix().transpose();
  }

  std::vector<float>& slopes = biases_.gradient.hidden;
  AsArray(std::span(slopes).first(rbm.visible().size())) = precision * difference.visible;
  if (rbm.visible().discrete()) return;
  const float of_filters =
      AsEigen(rbm.filters().view()).cwiseProduct(AsEigen(difference.products.view())).sum();
  const float of_biases = (AsArray(rbm.visible().bias) * difference.visible).sum();
  slopes.back() =
      static_cast<float>(of_filters / 2 + of_biases - precision * difference.squares / 2) /
      rbm.visible().size();
  if (precision == kHighestPrecision) slopes.back() = std::min(slopes.back(), 0.0F);
}

std::vector<size_t> ConvObjective::ScoredUpdates() const {
  return SpaceCurvePoints(recipe_.updates, kCurvePoints);
}

CurvePoint ConvObjective::Score(const std::vector<Parameters>& result, size_t updates,
                                Schedule& schedule, const Execution& execution) {
  const ConvRbm rbm = RbmOf(result, start_);
  const RandomKey key = key_.With(Purpose::kMonitor);
  const size_t rows = std::clamp<size_t>(kSampledCells / base_.size(), kScoringChains, kScoredRows);
  const States train = data_.train.DrawSample(rows, key, kScoredRowsWithHoles);
  const Matrix starts = Whole(rbm, SpreadRows(train.view(), kScoringChains).view(), key, execution);
  const double run_steps = static_cast<double>(recipe_.updates) * recipe_.settings.batch_size;
  const size_t steps = std::clamp<size_t>(kScoringShare * run_steps / kCurvePoints / kScoringChains,
                                          kFewestScoringSteps, kMostScoringSteps);
  CurvePoint scored{.updates = updates};
  const double log_partition = CombineShortRuns(
      TwoWayAis(rbm, base_, starts.view(), steps, schedule, key, execution), schedule, scored);
  const auto score = [&](const States& sample) {
    std::vector<double> energies(sample.rows());
    Marginalize(rbm, base_, sample.view(), {.free_energies = energies, .key = key}, execution);
    return -Mean(energies).value - log_partition;
  };
  scored.train_log_likelihood = score(train);
  if (data_.valid.size() != 0) {
    scored.valid_log_likelihood =
        score(data_.valid.DrawSample(rows, key.With(Purpose::kHoldOut), kScoredRowsWithHoles));
  }
  return scored;
}

}  // namespace rbm
