#include "core/kinds/conv/conv_recipe.h"

#include "core/base/eigen.h"
#include "core/kinds/conv/conv_objective.h"
#include "core/kinds/conv/conv_tuning.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

using namespace conv_tuning;

bool IsSequence(const ImageShape& shape) { return shape.height == 1 || shape.width == 1; }

// The one that limits a filter or a block.
size_t SideOf(const ImageShape& shape) {
  return IsSequence(shape) ? shape.height * shape.width : std::min(shape.height, shape.width);
}

// Of a centred picture's cells with those `distance` to the right and `distance` below.
double CovarianceAt(size_t distance, const ImageShape& shape, std::span<const float> row) {
  double sum = 0;
  for (size_t y = 0; y + distance < shape.height; ++y) {
    for (size_t x = 0; x + distance < shape.width; ++x) {
      for (size_t c = 0; c < shape.channels; ++c) {
        sum += row[shape.IndexOf(y, x, c)] *
               (row[shape.IndexOf(y + distance, x, c)] + row[shape.IndexOf(y, x + distance, c)]);
      }
    }
  }
  return sum / ((shape.height - distance) * (shape.width - distance));
}

ConvPlan PlanLayer(const TrainingOptions& options, const Layout& layout, const ImageShape& input,
                   std::optional<size_t> filters) {
  const size_t side = SideOf(input);
  const size_t usual =
      std::max(CeilDiv(side, kFiltersAlongSide), std::min(kSmallFilter, CeilDiv(side, 2)));
  // A pool that is given must keep room.
  const size_t room = side + 1 - std::min(side, options.pool.value_or(1));
  const size_t filter = options.filter.value_or(std::min({layout.widest_filter, usual, room}));
  const size_t places = side + 1 - std::min(side, filter);
  const size_t pool = options.pool.value_or(std::min(
      places,
      std::clamp(CeilDiv(places, layout.blocks), layout.narrowest_pool, layout.widest_pool)));
  const size_t affordable = kMostHiddenUnits / (input.height * input.width);
  const size_t count =
      filters.value_or(std::clamp(affordable / kFewestFilters * kFewestFilters, kFewestFilters,
                                  std::max(kFewestFilters, layout.filters)));
  return {{input, count, filter, pool}, options.sparsity_target.value_or(layout.sparsity)};
}

}  // namespace

Texture TextureOf(const TrainingData& data) {
  const ImageShape& shape = data.train.layer().shape;
  const size_t far = std::max<size_t>(2, SideOf(shape) / kDistancesAlongSide);
  if (IsSequence(shape) || far >= SideOf(shape)) return Texture::kStrokes;
  const size_t rows = std::min(kScoredRows, CeilDiv(kSampledCells, shape.size()));
  Matrix sample = ToMatrix(data.train.DrawSample(rows, {}).view());
  std::array<double, 2> sums{};
  for (size_t r = 0; r < sample.rows(); ++r) {
    auto row = AsArray(sample.row(r));
    row = row.isNaN().select(0, row - AsArray(data.base_means));
    sums[0] += CovarianceAt(std::max<size_t>(1, far / 3), shape, sample.row(r));
    sums[1] += CovarianceAt(far, shape, sample.row(r));
  }
  data.processes.Sum(std::span<double>(sums));
  return sums[1] < kMostCovarianceOfStrokes * sums[0] ? Texture::kStrokes : Texture::kAreas;
}

std::vector<ConvPlan> PlanLayers(const TrainingOptions& options, const Layer& visible,
                                 Texture texture) {
  if (visible.shape.empty()) {
    RejectWith(
        {"NEEDS_SHAPE"},
        "a conv needs rows that are pictures or sequences, with cells of one type, and these "
        "are not known to be; give the pictures' size");
  }
  const bool of_sequences = IsSequence(visible.shape);
  const Layout& top = of_sequences                   ? kForSequences
                      : texture == Texture::kStrokes ? kForStrokes
                                                     : kForAreas;
  std::vector<std::optional<size_t>> counts(options.hidden_layers.begin(),
                                            options.hidden_layers.end());
  if (counts.empty()) counts = {options.hidden_units};
  std::vector<ConvPlan> plans;
  for (const std::optional<size_t>& filters : counts) {
    const bool is_top = plans.size() + 1 == counts.size();
    plans.push_back(PlanLayer(options, is_top || of_sequences ? top : kUnderAnother,
                              plans.empty() ? visible.shape : plans.back().shape.pooled(),
                              filters));
    plans.back().shape.Check(plans.size());
  }
  return plans;
}

Recipe ChooseConvRecipe(const TrainingOptions& options, size_t rows, const ConvShape& shape) {
  const size_t batch_size = std::min(rows, options.batch_size.value_or(kBatchSize));
  Recipe recipe{.settings = BaseSettings(options, batch_size, shape.filter().size()),
                .hidden = UniformLayer(UnitType::kBinary, shape.filters),
                .keeps_last = true};
  Settings& settings = recipe.settings;
  const ChainSettings& chains = settings.chains.emplace(BaseChains(options, kBatchSize));
  // The objective has a penalty of its own, since the optimizer's would reach the visible biases.
  settings.sparsity_target = 0;
  settings.epsilon = kEpsilon;
  const size_t blocks = shape.pooled().size() / shape.filters;
  settings.weight_decay = options.weight_decay.value_or(
      std::clamp(1.0F / rows, tuning::kLeastDecay, tuning::kMostDecay) / blocks);
  if (settings.optimizer != Optimizer::kSgd) {
    settings.learning_rate = options.learning_rate.value_or(
        kRate * std::min(1.0F, std::sqrt(kTapsAtUsualRate / shape.filter().size())));
    recipe.last_rate_factor = tuning::kLastRate;
  }

  const double per_epoch = BatchesInEpoch(settings, rows);
  const double steps =
      kOverheadInGibbsSteps * batch_size + 1.0 * chains.gibbs_steps * chains.Samples(batch_size);
  const double affordable = kWork / (steps * ConvStepCost(shape));
  const double usual =
      std::max(kFewestUpdates, std::min({kMostUpdates, kMostEpochs * per_epoch, affordable}));
  recipe.updates =
      options.epochs ? *options.epochs * per_epoch : std::ceil(options.effort.value_or(1) * usual);
  return recipe;
}

ConvRbm InitialConvRbm(const ConvPlan& plan, const Layer& visible, std::span<const float> means,
                       uint64_t seed) {
  const Windows windows(plan.shape);
  const std::vector<float> tap_means = TapMeans(windows, means);
  const RandomKey key = RandomKey(seed).With(Purpose::kInitialWeights);
  const float activity = plan.sparsity > 0 ? plan.sparsity : kForAreas.sparsity;
  Matrix filters(tap_means.size(), plan.shape.filters);
  std::vector<float> bias(filters.cols(),
                          std::log(activity / (1 - activity) / windows.block_starts[1]));
  const double spread = kInitialSpread / std::sqrt(filters.rows());
  for (size_t tap = 0; tap < filters.rows(); ++tap) {
    for (size_t k = 0; k < filters.cols(); ++k) {
      filters(tap, k) = static_cast<float>(spread * key.With(tap).With(k).Normal());
      bias[k] -= filters(tap, k) * tap_means[tap];
    }
  }
  return {plan.shape, LayerWithMeans(visible, means), std::move(filters), std::move(bias)};
}

}  // namespace rbm
