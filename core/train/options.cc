#include "core/train/options.h"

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

}  // namespace

void CheckOptions(const TrainingOptions& options) {
  CheckRange("hidden_units", options.hidden_units, 1, kMaxUnits);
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

}  // namespace rbm
