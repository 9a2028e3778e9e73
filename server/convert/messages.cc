#include "server/convert/messages.h"

#include <google/protobuf/util/json_util.h>

namespace rbm::server {

static_assert(static_cast<int>(Diagnosis::Kind::kPoorMixing) == v1::Diagnosis::KIND_POOR_MIXING);

namespace {

v1::RatingsSummary ToMessage(const RatingsSummary& ratings) {
  v1::RatingsSummary message;
  message.set_people(ratings.people);
  if (ratings.rmse) message.set_rmse(*ratings.rmse);
  if (ratings.rmse_of_item_means) message.set_rmse_of_item_means(*ratings.rmse_of_item_means);
  if (ratings.precision) message.set_precision(*ratings.precision);
  if (ratings.precision_of_popularity)
    message.set_precision_of_popularity(*ratings.precision_of_popularity);
  return message;
}

}  // namespace

v1::Checkpoint ToMessage(const CurvePoint& point, double offset) {
  v1::Checkpoint message;
  message.set_updates(point.updates);
  message.set_epochs(point.epochs);
  if (point.valid_error) message.set_valid_error(*point.valid_error);
  message.set_train_log_likelihood(point.train_log_likelihood + offset);
  if (point.valid_log_likelihood) {
    message.set_valid_log_likelihood(*point.valid_log_likelihood + offset);
  }
  return message;
}

v1::TrainingSummary ToMessage(const TrainingSummary& summary, double offset) {
  v1::TrainingSummary message;
  for (const TrainingSummary& earlier : summary.earlier_stages)
    *message.add_earlier_stages() = ToMessage(earlier, offset);
  if (!summary.of_rows) offset = 0;
  message.set_stage(summary.stage);
  *message.mutable_options() = wire::ToMessage(summary.options);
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
  for (const CurvePoint& point : summary.curve) *message.add_curve() = ToMessage(point, offset);
  if (summary.chosen) *message.mutable_chosen() = ToMessage(*summary.chosen, offset);
  for (const Diagnosis& diagnosis : summary.diagnoses) {
    v1::Diagnosis& added = *message.add_diagnoses();
    added.set_kind(static_cast<v1::Diagnosis::Kind>(diagnosis.kind));
    added.set_message(diagnosis.message);
  }
  message.mutable_swap_rates()->Add(summary.swap_rates.begin(), summary.swap_rates.end());
  if (summary.ratings) *message.mutable_ratings() = ToMessage(*summary.ratings);
  return message;
}

v1::LogPartition ToMessage(const LogPartition& partition) {
  v1::LogPartition message;
  message.set_value(partition.value);
  message.set_low(partition.low);
  message.set_high(partition.high);
  message.set_reverse(partition.reverse);
  message.set_method(partition.exact() ? v1::METHOD_EXACT : v1::METHOD_AIS);
  message.set_steps(partition.steps);
  message.set_reliable(partition.reliable);
  message.set_seed(partition.seed);
  message.set_rows(partition.rows);
  return message;
}

LogPartition FromMessage(const v1::LogPartition& message) {
  const size_t steps =
      message.method() == v1::METHOD_EXACT ? 0 : std::max<size_t>(message.steps(), 1);
  return {message.value(), message.low(),      message.high(), message.reverse(),
          steps,           message.reliable(), message.seed(), message.rows()};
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
