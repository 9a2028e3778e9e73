#include "proto/wire/json.h"

#include <fmt/format.h>
#include <google/protobuf/util/time_util.h>

namespace rbm::wire {
namespace {

namespace pb = google::protobuf;
using Json = nlohmann::ordered_json;

// "STATE_RUNNING" is "running".
std::string EnumWord(const pb::EnumValueDescriptor& value) {
  std::string word(value.name());
  word.erase(0, word.rfind('_', std::string(value.type()->value(0)->name()).rfind('_')) + 1);
  for (char& c : word) c = static_cast<char>(std::tolower(c));
  return word;
}

// `index` is -1 unless the field is repeated.
Json ValueOf(const pb::Message& message, const pb::FieldDescriptor* field, int index,
             EnumStyle style) {
  const pb::Reflection& reflection = *message.GetReflection();
#define RBM_GET(Type)                               \
  (index < 0 ? reflection.Get##Type(message, field) \
             : reflection.GetRepeated##Type(message, field, index))
  switch (field->cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return RBM_GET(Int32);
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return RBM_GET(Int64);
    case pb::FieldDescriptor::CPPTYPE_UINT32:
      return RBM_GET(UInt32);
    case pb::FieldDescriptor::CPPTYPE_UINT64:
      return RBM_GET(UInt64);
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return RBM_GET(Double);
    case pb::FieldDescriptor::CPPTYPE_FLOAT:
      // Through its shortest spelling, or 0.1 would become 0.10000000149.
      return std::stod(fmt::format("{}", RBM_GET(Float)));
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return RBM_GET(Bool);
    case pb::FieldDescriptor::CPPTYPE_ENUM:
      return style == EnumStyle::kWord ? EnumWord(*RBM_GET(Enum))
                                       : std::string(RBM_GET(Enum)->name());
    case pb::FieldDescriptor::CPPTYPE_STRING:
      return RBM_GET(String);
    default:
      return ToJson(RBM_GET(Message), style);
  }
}

}  // namespace

Json ToJson(const pb::Message& message, EnumStyle style) {
  if (const auto* time = dynamic_cast<const pb::Timestamp*>(&message)) {
    pb::Timestamp whole_seconds;
    whole_seconds.set_seconds(time->seconds());
    return pb::util::TimeUtil::ToString(whole_seconds);
  }
  Json json = Json::object();
  for (int f = 0; f < message.GetDescriptor()->field_count(); ++f) {
    const pb::FieldDescriptor* field = message.GetDescriptor()->field(f);
    const std::string key(field->name());
    if (field->is_map()) {
      for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
        const Json entry = ValueOf(message, field, i, style);
        json[key][entry["key"].get<std::string>()] = entry["value"];
      }
    } else if (field->is_repeated()) {
      json[key] = Json::array();
      for (int i = 0; i < message.GetReflection()->FieldSize(message, field); ++i) {
        json[key].push_back(ValueOf(message, field, i, style));
      }
    } else if (!field->has_presence() || message.GetReflection()->HasField(message, field)) {
      json[key] = ValueOf(message, field, -1, style);
    }
  }
  return json;
}

}  // namespace rbm::wire
