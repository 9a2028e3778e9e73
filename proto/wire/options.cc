#include "proto/wire/options.h"

namespace rbm::wire {
namespace {

using google::protobuf::FieldDescriptor;

// An option's field has the same name, and is a float, a whole number or an enum.
const FieldDescriptor* FieldOf(const Option& option) {
  const auto* field = v1::TrainingOptions::descriptor()->FindFieldByName(std::string(option.name));
  if (field == nullptr) Fail(ErrorKind::kInternal, "the API lacks the option {}", option.name);
  return field;
}

}  // namespace

TrainingOptions FromMessage(const v1::TrainingOptions& message) {
  TrainingOptions options{
      .hidden_layers = {message.hidden_layers().begin(), message.hidden_layers().end()},
      .auto_hidden = message.auto_hidden(),
      .seed = message.seed()};
  const auto& fields = *v1::TrainingOptions::GetReflection();
  for (const Option& option : AllOptions()) {
    const FieldDescriptor* field = FieldOf(option);
    if (!fields.HasField(message, field)) continue;
    double value = 0;
    if (field->type() == FieldDescriptor::TYPE_ENUM) value = fields.GetEnumValue(message, field);
    if (field->type() == FieldDescriptor::TYPE_FLOAT) value = fields.GetFloat(message, field);
    if (field->type() == FieldDescriptor::TYPE_UINT32) value = fields.GetUInt32(message, field);
    option.Check(value);
    option.set(options, value);
  }
  return options;
}

ColumnOptions ColumnOptionsOf(const v1::TrainingOptions& message) {
  ColumnOptions options{
      .label_column = message.label_column(),
      .absent_is_missing = message.absent_is_missing(),
      .missing_markers = {message.missing_markers().begin(), message.missing_markers().end()},
      .not_missing = {message.not_missing().begin(), message.not_missing().end()},
      .frame_types = {message.frame_types().begin(), message.frame_types().end()}};
  if (message.has_day_first()) options.day_first = message.day_first();
  if (message.has_scale()) options.scale = message.scale();
  for (const v1::ColumnChoice& choice : message.column_types())
    options.types.emplace_back(choice.column(), static_cast<ColumnType>(choice.type()));
  return ForKind(std::move(options), FromMessage(message));
}

v1::TrainingOptions ToMessage(const TrainingOptions& options) {
  v1::TrainingOptions message;
  message.mutable_hidden_layers()->Add(options.hidden_layers.begin(), options.hidden_layers.end());
  message.set_auto_hidden(options.auto_hidden);
  message.set_seed(options.seed);
  for (const Option& option : AllOptions()) {
    if (const std::optional<double> value = option.get(options)) SetOption(option, *value, message);
  }
  return message;
}

void SetOption(const Option& option, double value, v1::TrainingOptions& message) {
  const auto& fields = *v1::TrainingOptions::GetReflection();
  const FieldDescriptor* field = FieldOf(option);
  if (field->type() == FieldDescriptor::TYPE_ENUM)
    fields.SetEnumValue(&message, field, static_cast<int>(value));
  if (field->type() == FieldDescriptor::TYPE_FLOAT)
    fields.SetFloat(&message, field, static_cast<float>(value));
  if (IsWholeNumber(option)) fields.SetUInt32(&message, field, static_cast<uint32_t>(value));
}

bool IsWholeNumber(const Option& option) {
  return FieldOf(option)->type() == FieldDescriptor::TYPE_UINT32;
}

}  // namespace rbm::wire
