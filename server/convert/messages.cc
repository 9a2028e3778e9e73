#include "server/convert/messages.h"

#include <google/protobuf/util/json_util.h>

namespace rbm::server {
namespace {

// The options that are optional numbers under one name on both sides.
// clang-format off
#define RBM_NUMERIC_OPTIONS(X)                                                         \
  X(hidden_units) X(epochs) X(effort) X(valid_fraction) X(batch_size) X(learning_rate) \
  X(gibbs_steps) X(chains) X(temperatures) X(momentum) X(weight_decay) X(l1) X(sparsity_target)
// clang-format on

static_assert(static_cast<int>(Sampler::kCd) == v1::SAMPLER_CD &&
              static_cast<int>(Sampler::kPcd) == v1::SAMPLER_PCD &&
              static_cast<int>(Sampler::kPt) == v1::SAMPLER_PT);
static_assert(static_cast<int>(Optimizer::kRmsProp) == v1::OPTIMIZER_RMSPROP &&
              static_cast<int>(Optimizer::kSgd) == v1::OPTIMIZER_SGD);
static_assert(static_cast<int>(UnitType::kGaussian) == v1::HIDDEN_TYPE_GAUSSIAN &&
              static_cast<int>(UnitType::kRectified) == v1::HIDDEN_TYPE_RECTIFIED);
static_assert(static_cast<int>(ModelKind::kDbn) == v1::MODEL_KIND_DBN &&
              static_cast<int>(ModelKind::kAutoencoder) == v1::MODEL_KIND_AUTOENCODER &&
              static_cast<int>(ModelKind::kDbm) == v1::MODEL_KIND_DBM &&
              static_cast<int>(ModelKind::kBm) == v1::MODEL_KIND_BM);
static_assert(static_cast<int>(Diagnosis::Kind::kPoorMixing) == v1::Diagnosis::KIND_POOR_MIXING);

}  // namespace

v1::Checkpoint ToMessage(const Checkpoint& checkpoint, double offset) {
  v1::Checkpoint message;
  message.set_updates(checkpoint.updates);
  message.set_epochs(checkpoint.epochs);
  if (checkpoint.valid_error) message.set_valid_error(*checkpoint.valid_error);
  message.set_train_log_likelihood(checkpoint.train_log_likelihood + offset);
  if (checkpoint.valid_log_likelihood) {
    message.set_valid_log_likelihood(*checkpoint.valid_log_likelihood + offset);
  }
  return message;
}

TrainingOptions FromMessage(const v1::TrainingOptions& message) {
  if (!v1::Sampler_IsValid(message.sampler())) Reject("the sampler is not known");
  if (!v1::Optimizer_IsValid(message.optimizer())) Reject("the optimizer is not known");
  if (!v1::HiddenType_IsValid(message.hidden_type())) Reject("the hidden type is not known");
  TrainingOptions options{.auto_hidden = message.auto_hidden(), .seed = message.seed()};
  if (!v1::ModelKind_IsValid(message.kind())) Reject("the kind of model is not known");
  if (message.kind() != v1::MODEL_KIND_UNSPECIFIED)
    options.kind = static_cast<ModelKind>(message.kind());
  options.hidden_layers.assign(message.hidden_layers().begin(), message.hidden_layers().end());
#define RBM_READ(name) \
  if (message.has_##name()) options.name = message.name();
  RBM_NUMERIC_OPTIONS(RBM_READ)
  if (message.sampler() != v1::SAMPLER_UNSPECIFIED) {
    options.sampler = static_cast<Sampler>(message.sampler());
  }
  if (message.optimizer() != v1::OPTIMIZER_UNSPECIFIED) {
    options.optimizer = static_cast<Optimizer>(message.optimizer());
  }
  if (message.hidden_type() != v1::HIDDEN_TYPE_UNSPECIFIED)
    options.hidden_type = static_cast<UnitType>(message.hidden_type());
  return options;
}

v1::TrainingOptions ToMessage(const TrainingOptions& options) {
  v1::TrainingOptions message;
#define RBM_WRITE(name) \
  if (options.name) message.set_##name(*options.name);
  RBM_NUMERIC_OPTIONS(RBM_WRITE)
  message.set_auto_hidden(options.auto_hidden);
  message.set_seed(options.seed);
  if (options.kind) message.set_kind(static_cast<v1::ModelKind>(*options.kind));
  for (const size_t units : options.hidden_layers) message.add_hidden_layers(units);
  if (options.hidden_type)
    message.set_hidden_type(static_cast<v1::HiddenType>(*options.hidden_type));
  if (options.sampler) message.set_sampler(static_cast<v1::Sampler>(*options.sampler));
  if (options.optimizer) message.set_optimizer(static_cast<v1::Optimizer>(*options.optimizer));
  return message;
}

v1::TrainingSummary ToMessage(const TrainingSummary& summary, double offset) {
  v1::TrainingSummary message;
  for (const TrainingSummary& earlier : summary.earlier_stages)
    *message.add_earlier_stages() = ToMessage(earlier, offset);
  if (!summary.of_rows) offset = 0;
  message.set_stage(summary.stage);
  *message.mutable_options() = ToMessage(summary.options);
  message.set_train_rows(summary.train_rows);
  message.set_valid_rows(summary.valid_rows);
  message.set_updates(summary.updates);
  message.set_binarized(summary.binarized);
  for (const Trial& trial : summary.trials) {
    v1::Trial& added = *message.add_trials();
    added.set_hidden_units(trial.hidden_units);
    added.set_weight_decay(trial.weight_decay);
    added.set_sampler(static_cast<v1::Sampler>(trial.sampler));
    added.set_valid_log_likelihood(trial.valid_log_likelihood + offset);
  }
  for (const Checkpoint& checkpoint : summary.curve)
    *message.add_curve() = ToMessage(checkpoint, offset);
  if (summary.chosen) *message.mutable_chosen() = ToMessage(*summary.chosen, offset);
  for (const Diagnosis& diagnosis : summary.diagnoses) {
    v1::Diagnosis& added = *message.add_diagnoses();
    added.set_kind(static_cast<v1::Diagnosis::Kind>(diagnosis.kind));
    added.set_message(diagnosis.message);
  }
  message.mutable_swap_rates()->Add(summary.swap_rates.begin(), summary.swap_rates.end());
  return message;
}

v1::LogPartition ToMessage(const LogPartition& partition, uint64_t seed) {
  v1::LogPartition message;
  message.set_value(partition.value);
  message.set_low(partition.low);
  message.set_high(partition.high);
  message.set_reverse(partition.reverse);
  message.set_method(partition.steps == 0 ? v1::METHOD_EXACT : v1::METHOD_AIS);
  message.set_steps(partition.steps);
  message.set_reliable(partition.reliable);
  message.set_seed(seed);
  return message;
}

std::string ToJson(const v1::TrainingSummary& summary) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(summary, &json, options).ok()) {
    Fail(ErrorKind::kInternal, "cannot write the training summary");
  }
  return json;
}

v1::TrainingSummary SummaryFromJson(const std::string& json) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  v1::TrainingSummary summary;
  if (!google::protobuf::util::JsonStringToMessage(json, &summary, options).ok()) summary.Clear();
  return summary;
}

}  // namespace rbm::server
