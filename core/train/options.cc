#include "core/train/options.h"

#include <fmt/ranges.h>

#include "core/sample/sampling.h"

namespace rbm {
namespace {

template <typename Value>
void CheckRange(const char* name, std::optional<Value> value, std::type_identity_t<Value> low,
                std::type_identity_t<Value> high) {
  if (value && !(*value >= low && *value <= high)) {
    Reject("{} must be from {} to {}, not {}", name, low, high, *value);
  }
}

void CheckKind(const TrainingOptions& options) {
  const ModelKind kind = options.kind.value_or(ModelKind::kRbm);
  const size_t fewest_units = kind == ModelKind::kBm ? 0 : 1;
  CheckRange("hidden_units", options.hidden_units, fewest_units, kMaxUnits);
  for (const size_t units : options.hidden_layers)
    CheckRange<size_t>("each of hidden_layers", units, fewest_units, kMaxUnits);
  if (!options.hidden_layers.empty() && (options.hidden_units || options.auto_hidden))
    Reject("set either hidden_layers or the size of one layer, not both");
  const size_t layers = options.hidden_units ? 1 : options.hidden_layers.size();
  if (layers > kMaxLayers)
    Reject("a model has at most {} hidden layers, not {}", kMaxLayers, layers);
  if (layers > 1 && (kind == ModelKind::kRbm || kind == ModelKind::kBm))
    Reject("an {} has one hidden layer; for {}, pass --kind dbn, autoencoder or dbm",
           kind == ModelKind::kRbm ? "rbm" : "unrestricted bm", layers);
  if (kind == ModelKind::kRbm) return;
  if (layers == 1 && (kind == ModelKind::kDbn || kind == ModelKind::kDbm))
    Reject("a {} with one hidden layer is an rbm; give two sizes or more, as in --hidden 500,500",
           NameOf(kind));
  if (options.auto_hidden)
    Reject("only an rbm can choose its hidden size; give the sizes, or none");
  if (options.hidden_type.value_or(UnitType::kBinary) != UnitType::kBinary)
    Reject("only an rbm has a choice of hidden type");
  if (kind == ModelKind::kBm && (options.sampler == Sampler::kPt || options.sparsity_target))
    Reject(
        "a bm has no layers to temper or to make sparse; leave out the sampler pt and "
        "sparsity_target");
}

}  // namespace

void CheckOptions(const TrainingOptions& options) {
  CheckKind(options);
  CheckRange("epochs", options.epochs, 1, 10'000'000);
  CheckRange("effort", options.effort, 0.001F, 10'000);
  CheckRange("valid_fraction", options.valid_fraction, 0, 0.9F);
  CheckRange("batch_size", options.batch_size, 1, 1'000'000);
  CheckRange("learning_rate", options.learning_rate, 1e-12F, 1e12F);
  CheckRange("gibbs_steps", options.gibbs_steps, 1, 100'000);
  CheckRange("chains", options.chains, 1, 100'000);
  CheckRange("temperatures", options.temperatures, 2, kMaxTemperatures);
  CheckRange("momentum", options.momentum, 0, 0.999F);
  CheckRange("weight_decay", options.weight_decay, 0, 10);
  CheckRange("l1", options.l1, 0, 10);
  CheckRange("sparsity_target", options.sparsity_target, 0, 0.999F);

  if (options.auto_hidden && options.hidden_units) {
    Reject("set either hidden_units or auto_hidden, not both");
  }
  if (options.hidden_type == UnitType::kCategorical)
    Reject("hidden units are binary, gaussian or rectified");
  if (options.sparsity_target &&
      options.hidden_type.value_or(UnitType::kBinary) != UnitType::kBinary) {
    Reject("sparsity_target needs binary hidden units");
  }
  if (options.epochs && options.effort) Reject("set either epochs or effort, not both");
  if (options.momentum && options.optimizer != Optimizer::kSgd) {
    Reject("momentum needs the optimizer sgd");
  }
  if (options.temperatures && options.sampler != Sampler::kPt) {
    Reject("temperatures needs the sampler pt");
  }
  if (options.chains && options.sampler == Sampler::kCd) {
    Reject("the sampler cd has one chain for each row of a batch; leave chains unset");
  }
}

void CheckSameHidden(const TrainingOptions& options, const Layer& hidden) {
  if (options.auto_hidden || options.hidden_units.value_or(hidden.size()) != hidden.size()) {
    Reject("the model has {} hidden units; only training from scratch can change that",
           hidden.size());
  }
  if (options.hidden_type && options.hidden_type != hidden.AllGroups()[0].type) {
    Reject(
        "the model has another type of hidden units; only training from scratch can change that");
  }
}

void CheckSameLayers(const TrainingOptions& options, const Model& model) {
  if (options.kind.value_or(model.kind) != model.kind)
    Reject("the model's kind is {}; only training from scratch can change that",
           NameOf(model.kind));
  if (model.kind == ModelKind::kRbm) CheckSameHidden(options, model.rbm.hidden);
  std::vector<size_t> sizes(std::max<size_t>(model.depth(), 1));
  for (size_t layer = 1; layer <= model.depth(); ++layer)
    sizes[layer - 1] = model.hidden(layer).size();
  if (options.hidden_units.value_or(sizes.back()) != sizes.back() ||
      (!options.hidden_layers.empty() && options.hidden_layers != sizes)) {
    Reject("the model has {} hidden units; only training from scratch can change that",
           fmt::join(sizes, ","));
  }
}

void CheckOnline(const TrainingOptions& options, const Model& model) {
  if (model.kind == ModelKind::kRbm && model.labels.empty() && options.hidden_layers.empty() &&
      options.kind.value_or(ModelKind::kRbm) == ModelKind::kRbm)
    return;
  Fail(ErrorKind::kFailedPrecondition,
       "online updates are for one RBM without labels: other models are trained in stages that "
       "each need all rows; use `rbm train --continue`");
}

}  // namespace rbm
