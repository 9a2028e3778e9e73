#include "core/train/recipe.h"

#include <cmath>

#include "core/sample/gibbs.h"
#include "core/train/optimizer/smoothing.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

using namespace tuning;

// Of the states of a step's rows and chains. Packed bits take about a sixteenth of a float.
size_t ScratchFloats(const Settings& settings, const Layer& visible, const Layer& hidden) {
  const size_t chains =
      settings.chains ? settings.chains->count * settings.chains->StatesPerChain() : 0;
  return (settings.batch_size + chains) *
         (hidden.size() + visible.size() / (visible.binary() ? 16 : 1));
}

void CheckScratch(const Settings& settings, const Layer& visible, const Layer& hidden) {
  if (ScratchFloats(settings, visible, hidden) * sizeof(float) > size_t{1} << 30)
    Reject("a step's rows and chains need more than 1 GiB; use a smaller batch or fewer chains");
}

double WorkFactorOf(size_t rows, size_t columns) {
  return std::clamp(rows * columns / kUsualCells, 1.0, kMostWorkForSize);
}

// The units as far as they learn apart: the levels of a number move together.
size_t WidthOf(const Layer& visible) {
  size_t width = 0;
  for (const Group& group : visible.AllGroups())
    width += group.math->ordered ? std::min<size_t>(group.size, kWidthOfLevels) : group.size;
  return width;
}

// It grows with the table, as far as the work still pays for all updates and a few Gibbs steps.
size_t UsualBatchSize(const TrainingOptions& options, size_t rows, size_t step_cost) {
  if (options.batch_size || options.epochs || options.optimizer == Optimizer::kSgd)
    return kBatchSize;
  const size_t affordable = kWork / kWantedUpdates / kStepsOfLargeBatches / step_cost;
  return std::clamp(std::min<size_t>(rows / kBatchesInLargeEpoch, affordable), kBatchSize,
                    kLargestBatchSize);
}

size_t WarmUpOf(size_t updates) { return std::min(kLongestWarmUp, updates / kUpdatesPerWarmUp); }

}  // namespace

Settings BaseSettings(const TrainingOptions& options, size_t batch_size, size_t columns) {
  Settings settings{.batch_size = batch_size,
                    .optimizer = options.optimizer.value_or(Optimizer::kRmsProp),
                    .epsilon = kEpsilon,
                    .l1 = options.l1.value_or(0),
                    .sparsity_target = options.sparsity_target.value_or(0),
                    .seed = options.seed};
  if (settings.optimizer == Optimizer::kSgd) {
    settings.learning_rate = options.learning_rate.value_or(kSgdRate);
    settings.momentum = options.momentum.value_or(kSgdMomentum);
  } else {
    const float for_width =
        std::min(1.0F, std::sqrt(kWidthAtUsualRate / columns)) *
        std::clamp(std::sqrt(kLeastWidthAtUsualRate / columns), 1.0F, kMostRateForNarrowRows);
    settings.learning_rate = options.learning_rate.value_or(kRate * for_width);
    settings.mean_share = kAveragedShare;
  }
  return settings;
}

ChainSettings BaseChains(const TrainingOptions& options, size_t usual_batch_size) {
  const Sampler sampler = options.sampler.value_or(Sampler::kPcd);
  return {
      .sampler = sampler,
      .count = options.chains.value_or(options.batch_size.value_or(usual_batch_size)),
      .temperatures = sampler == Sampler::kPt ? options.temperatures.value_or(kTemperatures) : 1,
      .gibbs_steps = options.gibbs_steps.value_or(1)};
}

Layer ChooseHiddenLayer(const TrainingOptions& options, size_t rows, const Layer& visible) {
  const size_t columns = visible.size();
  const size_t most =
      rows >= kManyRows && columns <= kWidestForMostHidden ? kMostHiddenOnManyRows : kMostHidden;
  const size_t units = options.hidden_units.value_or(
      std::min({RoundUp(kHiddenPerVisible * WidthOf(visible), kCacheLineFloats), most,
                kMaxWeights / std::max<size_t>(columns, 1)}));
  CheckShape(columns, units);
  Layer hidden = UniformLayer(options.hidden_type.value_or(UnitType::kBinary), units);
  CheckPairing(visible, hidden);
  return hidden;
}

size_t HeldOutRows(const TrainingOptions& options, size_t rows) {
  if (options.valid_fraction) {
    if (*options.valid_fraction == 0) return 0;
    return std::min<size_t>(rows - 1, std::ceil(*options.valid_fraction * rows));
  }
  return rows < kFewestRowsToSplit ? 0 : std::min(rows / kRowsPerHeldOut, kMostHeldOut);
}

size_t BatchesInEpoch(const Settings& settings, size_t rows) {
  return CeilDiv(rows, settings.batch_size);
}

Recipe ChooseRecipe(const TrainingOptions& options, size_t rows, const Layer& visible,
                    double share_with_holes) {
  const Layer hidden = ChooseHiddenLayer(options, rows, visible);
  const size_t usual_batch_size = UsualBatchSize(options, rows, StepCost(visible, hidden));
  const double growth = static_cast<double>(usual_batch_size) / kBatchSize;
  const size_t batch_size = std::min(rows, options.batch_size.value_or(usual_batch_size));
  Recipe recipe{.settings = BaseSettings(options, batch_size, WidthOf(visible)),
                .hidden = hidden,
                .stops_early = !options.epochs};
  Settings& settings = recipe.settings;
  ChainSettings& chains = settings.chains.emplace(BaseChains(options, usual_batch_size));
  if (!options.learning_rate && growth > 1)
    settings.learning_rate =
        std::min<float>(settings.learning_rate * std::sqrt(growth), kHighestRate);
  CheckScratch(settings, visible, recipe.hidden);
  if (share_with_holes > 0) chains.filling_steps = kFillingSteps;
  chains.filled_share = share_with_holes;
  settings.weight_decay = options.weight_decay.value_or(
      std::clamp<float>(1.0F / rows, kLeastDecay / growth, kMostDecay));
  if (settings.optimizer != Optimizer::kSgd) recipe.last_rate_factor = kLastRate;

  const double effort = options.effort.value_or(1) * WorkFactorOf(rows, visible.size());
  const double per_epoch = BatchesInEpoch(settings, rows);
  const bool has_levels = HasOrderedUnits(visible);
  // More effort goes half to more updates, and half to better samples in each.
  const double wanted =
      std::sqrt(effort) * std::clamp((has_levels ? kMostEpochsWithLevels : kMostEpochs) * per_epoch,
                                     kFewestUpdates, kWantedUpdates);
  if (!options.gibbs_steps) {
    const double step_cost = static_cast<double>(chains.Samples(batch_size)) * chains.temperatures *
                             StepCost(visible, recipe.hidden);
    const double affordable =
        (effort * kWork / wanted - UpdateCost(settings, visible, recipe.hidden)) / step_cost + 1;
    const double most =
        std::sqrt(effort) *
        std::max(kFewestGibbsStepsOfLargeBatches,
                 (has_levels ? kMostGibbsStepsWithLevels : kMostGibbsSteps) / growth) /
        chains.temperatures;
    chains.gibbs_steps = std::max(1.0, std::min(affordable, most));
  }
  const double affordable = effort * kWork / UpdateCost(settings, visible, recipe.hidden);
  recipe.updates = options.epochs ? *options.epochs * per_epoch
                                  : std::min(wanted, std::max(affordable, kFewestUpdates * effort));
  return recipe;
}

Recipe ChooseJointRecipe(TrainingOptions options, size_t rows, const Layer& visible,
                         size_t hidden_units, const JointDefaults& defaults) {
  options.hidden_units = hidden_units;
  if (!options.gibbs_steps && options.sampler != Sampler::kPt)
    options.gibbs_steps = defaults.gibbs_steps;
  if (!options.epochs) options.effort = options.effort.value_or(1) * defaults.effort;
  Recipe recipe = ChooseRecipe(options, rows, visible, defaults.infers ? 1 : 0);
  Settings& settings = recipe.settings;
  if (!options.learning_rate) {
    if (settings.optimizer != Optimizer::kSgd)
      settings.learning_rate = std::min(settings.learning_rate, kRate);
    settings.learning_rate *= kJointRateFactor;
  }
  settings.warm_up = WarmUpOf(recipe.updates);
  return recipe;
}

Recipe ChooseFineTuning(const TrainingOptions& options, size_t rows, const Layer& visible,
                        Network network, bool labels) {
  const size_t columns = network[0].inputs();
  const size_t batch_size = std::min(rows, options.batch_size.value_or(kBatchSize));
  Recipe recipe{.settings = BaseSettings(options, batch_size, columns),
                .last_rate_factor = 0,
                .stops_early = !options.epochs};
  Settings& settings = recipe.settings;
  settings.sparsity_target = 0;
  settings.epsilon = kNetworkEpsilon;
  size_t widest = 0;
  double cost = 0;
  for (const Dense& layer : network) {
    widest = std::max(widest, layer.inputs());
    cost += (kNetworkCostOfRow * batch_size + kNetworkCostOfStep) * layer.inputs() *
            layer.output.size();
  }
  if (settings.optimizer != Optimizer::kSgd) {
    settings.learning_rate = options.learning_rate.value_or(
        kNetworkRate *
        std::clamp(std::sqrt(kWidthAtUsualRate / widest), 1.0F, kMostRateForNarrowNetwork));
  }
  const float prior =
      labels ? std::min(1.0F, std::sqrt(kRowsAtFullLabelPrior / rows)) : kReconstructionPrior;
  const float for_levels = labels && HasOrderedUnits(visible) ? kLabelPriorForLevels : 1;
  settings.weight_decay = options.weight_decay.value_or(prior * for_levels / rows);
  if (labels) {
    recipe.input_dropout = std::min(kMostInputDropout, columns / kUnitsPerDropout);
    recipe.hidden_dropout =
        std::min(kMostHiddenDropout, network.back().inputs() / kUnitsPerDropout);
  }
  if (labels && IsClassificationRbm(network))
    cost += kSummingCostOfRow * batch_size * network[1].inputs() * network[1].output.size();

  const double per_epoch = BatchesInEpoch(settings, rows);
  const double affordable = kNetworkWork * WorkFactorOf(rows, columns) / cost;
  const double wanted =
      std::clamp(kNetworkEpochs * per_epoch, kFewestNetworkUpdates, kMostNetworkUpdates);
  recipe.updates = options.epochs
                       ? *options.epochs * per_epoch
                       : std::ceil(options.effort.value_or(1) *
                                   std::min(wanted, std::max(affordable, kFewestUpdates)));
  settings.warm_up = WarmUpOf(recipe.updates);
  return recipe;
}

Settings ChooseOnlineSettings(const TrainingOptions& options, const Layer& visible,
                              const Layer& hidden) {
  Settings settings =
      BaseSettings(options, options.batch_size.value_or(kOnlineBatchSize), WidthOf(visible));
  ChainSettings& chains = settings.chains.emplace(BaseChains(options, kOnlineBatchSize));
  chains.filling_steps = kFillingSteps;
  if (chains.sampler != Sampler::kPt)
    chains.gibbs_steps = options.gibbs_steps.value_or(kOnlineGibbsSteps);
  settings.weight_decay = options.weight_decay.value_or(kOnlineDecay);
  settings.longest_mean = kLongestOnlineMean;
  CheckScratch(settings, visible, hidden);
  return settings;
}

double UpdateCost(const Settings& settings, const Layer& visible, const Layer& hidden) {
  const ChainSettings& chains = settings.chains.value();
  const double steps = chains.sampler == Sampler::kPtt
                           ? kCostOfRenewals * chains.gibbs_steps + kCostOfSwaps
                           : chains.gibbs_steps;
  const double chain_steps = steps * chains.Samples(settings.batch_size) * chains.temperatures;
  return (chain_steps + chains.filled_share * settings.batch_size * chains.filling_steps +
          kRowOverheadInGibbsSteps * (settings.batch_size + kOptimizerCostInRows)) *
         StepCost(visible, hidden);
}

size_t TrainingBytes(const Settings& settings, const Layer& visible, const Layer& hidden) {
  // The weights both ways, their gradient, memory and mean, the best and the latest result, and all
  // that again on its way to the disk.
  constexpr size_t kCopiesOfWeights = 18;
  return sizeof(float) * (kCopiesOfWeights * RoundUp(visible.size(), kCacheLineFloats) *
                              RoundUp(hidden.size(), kCacheLineFloats) +
                          3 * ScratchFloats(settings, visible, hidden));
}

TrainingOptions AsOptions(const Settings& settings, const Layer& hidden) {
  TrainingOptions options{.batch_size = settings.batch_size,
                          .learning_rate = settings.learning_rate,
                          .optimizer = settings.optimizer,
                          .weight_decay = settings.weight_decay,
                          .seed = settings.seed};
  if (settings.optimizer == Optimizer::kSgd) options.momentum = settings.momentum;
  if (settings.l1 > 0) options.l1 = settings.l1;
  if (settings.sparsity_target > 0) options.sparsity_target = settings.sparsity_target;
  if (!settings.chains) return options;
  const ChainSettings& chains = *settings.chains;
  options.hidden_units = hidden.size();
  if (!hidden.binary()) options.hidden_type = hidden.type();
  options.sampler = chains.sampler;
  options.gibbs_steps = chains.gibbs_steps;
  if (chains.sampler != Sampler::kCd) options.chains = chains.count;
  if (chains.sampler == Sampler::kPt) options.temperatures = chains.temperatures;
  return options;
}

// The bindings name every field, so that one which is added and forgotten here does not compile.
std::string Describe(const Recipe& recipe) {
  const auto& [settings, hidden, updates, last_rate, stops_early, keeps_last, input_drop,
               hidden_drop] = recipe;
  const auto& [batch_size, chains, optimizer, rate, warm_up, epsilon, momentum, decay, l1, sparsity,
               mean_share, longest_mean, seed] = settings;
  const auto [sampler, count, temperatures, steps, filling, filled] =
      chains.value_or(ChainSettings());
  const auto list = [](auto... values) { return (fmt::format("{} ", values) + ...); };
  return list(hidden.size(), MathOf(hidden.type()).name, updates, last_rate, stops_early,
              keeps_last, input_drop, hidden_drop, batch_size, static_cast<int>(optimizer), rate,
              warm_up, epsilon, momentum, decay, l1, sparsity, mean_share, longest_mean, seed,
              static_cast<int>(sampler), count, temperatures, steps, filling, filled);
}

}  // namespace rbm
