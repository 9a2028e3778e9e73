#include "core/train/recipe.h"

#include <cmath>

#include "core/train/negative_phase.h"

namespace rbm {
namespace {

// What a run of default length may spend, in the units of StepCost(): about a minute on two cores.
constexpr double kWork = 3.5e12;
// A table with more cells than this gets more work in proportion, up to three times as much.
constexpr double kUsualCells = 1e7;
constexpr double kWantedUpdates = 25'000;
constexpr double kFewestUpdates = 1000;
constexpr double kMostEpochs = 2000;
// Besides its Gibbs steps, an update pays for the data's features, the gradient and the step.
constexpr double kOverheadInGibbsSteps = 2.5;
constexpr size_t kMostGibbsSteps = 16;

constexpr size_t kMostScratchFloats = size_t{1} << 28;

// The options as given, with the defaults that do not depend on the length of the run.
Settings BaseSettings(const TrainingOptions& options, size_t batch_size, size_t columns) {
  Settings settings;
  settings.seed = options.seed;
  settings.batch_size = batch_size;
  settings.sampler = options.sampler.value_or(Sampler::kPcd);
  settings.optimizer = options.optimizer.value_or(Optimizer::kRmsProp);
  settings.gibbs_steps = options.gibbs_steps.value_or(1);
  settings.chains = options.chains.value_or(options.batch_size.value_or(100));
  settings.temperatures = settings.sampler == Sampler::kPt ? options.temperatures.value_or(10) : 1;
  settings.l1 = options.l1.value_or(0);
  settings.sparsity_target = options.sparsity_target.value_or(0);
  if (settings.optimizer == Optimizer::kSgd) {
    settings.learning_rate = options.learning_rate.value_or(0.05F);
    settings.momentum = options.momentum.value_or(0.5F);
  } else {
    // Every weight takes a step of about this size, and a hidden unit feels them all at once.
    const float for_width = std::min(1.0F, std::sqrt(1000.0F / columns));
    settings.learning_rate = options.learning_rate.value_or(0.007F * for_width);
    settings.mean_share = 0.05F;
  }
  return settings;
}

void CheckScratch(const Settings& settings, const Layer& visible, const Layer& hidden) {
  const size_t rows = settings.batch_size + settings.chains * settings.temperatures;
  if (rows * (hidden.size() + visible.size() / (visible.binary() ? 16 : 1)) > kMostScratchFloats) {
    Reject(
        "a step with {} rows and chains needs more than {} GiB; use a smaller batch or fewer "
        "chains",
        rows, kMostScratchFloats * sizeof(float) >> 30);
  }
}

}  // namespace

Layer ChooseHiddenLayer(const TrainingOptions& options, size_t rows, const Layer& visible) {
  const size_t columns = visible.size();
  const size_t most = rows >= 20'000 && columns <= 4096 ? 512 : 256;
  const size_t units = options.hidden_units.value_or(
      std::min({RoundUp(4 * columns, 16), most, kMaxWeights / std::max<size_t>(columns, 1)}));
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
  constexpr size_t kFewestToSplit = 50;
  constexpr size_t kPlenty = 2000;
  return rows < kFewestToSplit ? 0 : std::min(rows / 10, kPlenty);
}

size_t BatchesInEpoch(const Settings& settings, size_t rows) {
  return CeilDiv(rows, settings.batch_size);
}

Recipe ChooseRecipe(const TrainingOptions& options, size_t rows, const Layer& visible, bool holes) {
  const size_t columns = visible.size();
  Recipe recipe{
      .settings = BaseSettings(options, std::min(rows, options.batch_size.value_or(100)), columns),
      .hidden = ChooseHiddenLayer(options, rows, visible),
      .stops_early = !options.epochs};
  Settings& settings = recipe.settings;
  CheckScratch(settings, visible, recipe.hidden);
  if (holes) settings.filling_steps = kFillingSteps;
  // A fixed prior on the weights counts for less, the more rows there are.
  settings.weight_decay = options.weight_decay.value_or(std::clamp(1.0F / rows, 1e-4F, 2e-3F));

  if (settings.optimizer != Optimizer::kSgd) {
    // Few rows make sharp modes. At a rate near zero the chains stop moving between them, and the
    // modes' weights drift apart.
    recipe.last_rate_factor = std::min(0.3, 1500.0 / rows);
  }

  const double effort =
      options.effort.value_or(1) * std::clamp(rows * columns / kUsualCells, 1.0, 3.0);
  const double per_epoch = BatchesInEpoch(settings, rows);
  // More effort goes half to more updates, and half to better samples in each.
  const double wanted =
      std::sqrt(effort) * std::clamp(kMostEpochs * per_epoch, kFewestUpdates, kWantedUpdates);
  if (!options.gibbs_steps) {
    const double step_cost =
        static_cast<double>(NegativePhase::Samples(settings, settings.batch_size)) *
        settings.temperatures * StepCost(visible, recipe.hidden);
    const double affordable =
        (effort * kWork / wanted - UpdateCost(settings, visible, recipe.hidden)) / step_cost + 1;
    const double most = std::sqrt(effort) * kMostGibbsSteps / settings.temperatures;
    settings.gibbs_steps = std::max(1.0, std::min(affordable, most));
  }
  const double affordable = effort * kWork / UpdateCost(settings, visible, recipe.hidden);
  recipe.updates = options.epochs ? *options.epochs * per_epoch
                                  : std::min(wanted, std::max(affordable, kFewestUpdates * effort));
  return recipe;
}

std::vector<size_t> ChooseLayers(const TrainingOptions& options, size_t rows,
                                 const Layer& visible) {
  const ModelKind kind = options.kind.value_or(ModelKind::kRbm);
  std::vector<size_t> sizes = options.hidden_layers;
  if (options.hidden_units) sizes = {*options.hidden_units};
  if (kind == ModelKind::kBm) {
    // As many as are summed exactly.
    if (sizes.empty()) sizes = {std::min<size_t>(8, visible.size())};
    CheckBmShape(visible, sizes[0]);
    return sizes;
  }
  const size_t usual = ChooseHiddenLayer({}, rows, visible).size();
  if (kind == ModelKind::kAutoencoder) {
    if (sizes.empty()) sizes = {std::clamp<size_t>(visible.size() / 4, 1, 30)};
    // A code that sits on the rows themselves could do little more than PCA.
    if (sizes.size() == 1)
      sizes.insert(sizes.begin(), {std::max<size_t>(usual, 64), std::max<size_t>(usual / 2, 32)});
  }
  if (sizes.empty()) sizes.assign(kind == ModelKind::kRbm ? 1 : 2, usual);
  size_t weights = 0;
  std::array<size_t, 2> sides{visible.size(), 0};
  for (size_t level = 1; level <= sizes.size(); ++level) {
    weights += (level == 1 ? visible.size() : sizes[level - 2]) * sizes[level - 1];
    sides[level % 2] += sizes[level - 1];
  }
  if (kind == ModelKind::kDbm) CheckShape(sides[0], sides[1]);
  // With the copies that fine-tuning makes, the model must still fit a file.
  if (kind != ModelKind::kRbm && weights > kMaxWeights / 2)
    Reject("these layers have {} weights, past a deep model's limit of {}; use fewer units",
           weights, kMaxWeights / 2);
  return sizes;
}

Recipe ChooseJointRecipe(TrainingOptions options, size_t rows, const Layer& visible,
                         size_t hidden_units, bool infers) {
  const bool bm = options.kind == ModelKind::kBm;
  options.hidden_units = hidden_units;
  if (!options.gibbs_steps && options.sampler != Sampler::kPt) options.gibbs_steps = bm ? 2 : 8;
  // Inference takes most of a DBM's work, and single sites are slower than their cost says.
  if (!options.epochs) options.effort = options.effort.value_or(1) * (bm ? 0.5F : 3);
  Recipe recipe = ChooseRecipe(options, rows, visible, infers);
  if (!options.learning_rate) recipe.settings.learning_rate /= 2;
  recipe.settings.warm_up = std::min<size_t>(200, recipe.updates / 10);
  return recipe;
}

Recipe ChooseFineTuning(const TrainingOptions& options, size_t rows, const Stack& network,
                        bool labels) {
  const size_t columns = network[0]->visible.size();
  Recipe recipe{
      .settings = BaseSettings(options, std::min(rows, options.batch_size.value_or(100)), columns),
      .last_rate_factor = 0,
      .stops_early = !options.epochs};
  Settings& settings = recipe.settings;
  settings.gibbs_steps = settings.chains = 0;
  settings.sparsity_target = 0;
  settings.epsilon = 1e-5F;
  if (settings.optimizer != Optimizer::kSgd) {
    size_t widest = 0;
    for (const Rbm* layer : network) widest = std::max(widest, layer->visible.size());
    settings.learning_rate = options.learning_rate.value_or(
        0.002F * std::clamp(std::sqrt(1000.0F / widest), 1.0F, 5.0F));
  }
  // On many rows, dropout and the pretrained weights do better than a pull to zero.
  const float prior = labels ? std::min(1.0F, std::sqrt(500.0F / rows)) : 0.4F;
  settings.weight_decay = options.weight_decay.value_or(prior / rows);
  if (labels) {
    // Among few columns, none can stand in for another.
    recipe.input_dropout = std::min(0.2F, columns / 500.0F);
    recipe.hidden_dropout = std::min(0.4F, network.back()->visible.size() / 500.0F);
  }

  double cost = 0;
  // Three dense products for each row, and the step.
  for (const Rbm* layer : network)
    cost += (6.0 * settings.batch_size + 200) * layer->visible.size() * layer->hidden.size();
  // A classification RBM has a softplus and a sigmoid for each weight of its labels.
  if (labels && network.size() == 2)
    cost += 300.0 * settings.batch_size * network[1]->visible.size() * network[1]->hidden.size();
  const double per_epoch = BatchesInEpoch(settings, rows);
  const double affordable = 4 * kWork * std::clamp(rows * columns / kUsualCells, 1.0, 3.0) / cost;
  const double wanted = std::clamp(500 * per_epoch, 4 * kFewestUpdates, 2 * kWantedUpdates);
  recipe.updates = options.epochs
                       ? *options.epochs * per_epoch
                       : std::ceil(options.effort.value_or(1) *
                                   std::min(wanted, std::max(affordable, kFewestUpdates)));
  settings.warm_up = std::min<size_t>(200, recipe.updates / 10);
  return recipe;
}

Settings ChooseOnlineSettings(const TrainingOptions& options, const Layer& visible,
                              const Layer& hidden) {
  Settings settings = BaseSettings(options, options.batch_size.value_or(32), visible.size());
  settings.filling_steps = kFillingSteps;
  settings.chains = options.chains.value_or(settings.batch_size);
  settings.gibbs_steps = options.gibbs_steps.value_or(settings.sampler == Sampler::kPt ? 1 : 5);
  settings.weight_decay = options.weight_decay.value_or(2e-4F);
  // A stream may drift, so the mean must not reach back for ever.
  settings.longest_mean = 2000;
  CheckScratch(settings, visible, hidden);
  return settings;
}

double UpdateCost(const Settings& settings, const Layer& visible, const Layer& hidden) {
  const double chain_steps =
      static_cast<double>(NegativePhase::Samples(settings, settings.batch_size)) *
      settings.temperatures * settings.gibbs_steps;
  return (chain_steps + settings.batch_size * settings.filling_steps +
          kOverheadInGibbsSteps * (settings.batch_size + 100) / 2) *
         StepCost(visible, hidden);
}

size_t TrainingBytes(const Settings& settings, const Layer& visible, const Layer& hidden) {
  // The weights both ways, their gradient, memory and mean, two checkpoints, and all that again on
  // its way to the disk.
  constexpr size_t kCopiesOfWeights = 18;
  const size_t rows = settings.batch_size + settings.chains * settings.temperatures;
  return sizeof(float) *
         (kCopiesOfWeights * RoundUp(visible.size(), kCacheLineFloats) *
              RoundUp(hidden.size(), kCacheLineFloats) +
          3 * rows * (hidden.size() + visible.size() / (visible.binary() ? 16 : 1)));
}

TrainingOptions AsOptions(const Settings& settings, const Layer& hidden) {
  TrainingOptions options{.hidden_units = hidden.size(),
                          .batch_size = settings.batch_size,
                          .learning_rate = settings.learning_rate,
                          .sampler = settings.sampler,
                          .gibbs_steps = settings.gibbs_steps,
                          .optimizer = settings.optimizer,
                          .weight_decay = settings.weight_decay,
                          .seed = settings.seed};
  if (!hidden.binary()) options.hidden_type = hidden.groups[0].type;
  if (settings.sampler != Sampler::kCd) options.chains = settings.chains;
  if (settings.sampler == Sampler::kPt) options.temperatures = settings.temperatures;
  if (settings.optimizer == Optimizer::kSgd) options.momentum = settings.momentum;
  if (settings.l1 > 0) options.l1 = settings.l1;
  if (settings.sparsity_target > 0) options.sparsity_target = settings.sparsity_target;
  if (settings.gibbs_steps == 0) {
    options.hidden_units = options.gibbs_steps = options.chains = options.temperatures =
        std::nullopt;
    options.sampler = std::nullopt;
  }
  return options;
}

}  // namespace rbm
