#pragma once

#include <google/protobuf/message.h>

#include <nlohmann/json.hpp>

namespace rbm::wire {

// "running", or "STATE_RUNNING".
enum class EnumStyle { kWord, kFull };

// Unlike protobuf's own JSON, it keeps 64-bit numbers as numbers.
nlohmann::ordered_json ToJson(const google::protobuf::Message& message,
                              EnumStyle style = EnumStyle::kWord);

}  // namespace rbm::wire
