#include "server/store/names.h"

#include <algorithm>
#include <charconv>
#include <chrono>

#include "core/base/error.h"
#include "core/base/random.h"

namespace rbm::server {

bool IsName(std::string_view name) {
  const auto letter = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto letter_or_digit = [&](char c) { return letter(c) || (c >= '0' && c <= '9'); };
  return !name.empty() && name.size() <= 63 && letter(name.front()) &&
         letter_or_digit(name.back()) && std::ranges::all_of(name, [&](char c) {
           return letter_or_digit(c) || c == '_' || c == '-';
         });
}

void CheckName(std::string_view what, std::string_view name) {
  if (IsName(name)) return;
  Reject(
      "{} is no {} name; use up to 63 of a-z, 0-9, _ and -, starting with a letter and ending "
      "with a letter or digit",
      Quote(name), what);
}

std::string FreshName(std::string_view prefix) {
  return fmt::format("{}-{:012x}", prefix, FreshSeed() >> 5);
}

bool IsFreshName(std::string_view name) {
  const size_t dash = name.find_last_not_of("0123456789abcdef");
  return dash != name.npos && name[dash] == '-' && name.size() - dash > 12;
}

void CheckRequestId(std::string_view request_id) {
  constexpr size_t kLongest = 128;
  if (request_id.size() > kLongest) Reject("a request id has at most {} bytes", kLongest);
}

Reference::Reference(std::string_view text) : name(text.substr(0, text.find('@'))) {
  CheckName("model", name);
  if (name.size() == text.size()) return;
  const std::string_view pin = text.substr(name.size() + 1);
  if (IsName(pin)) {
    tag = pin;
  } else if (std::from_chars(pin.begin(), pin.end(), number).ptr != pin.end() || number < 1) {
    Reject("{} is neither a version number nor a tag", Quote(pin));
  }
}

google::protobuf::Timestamp Now() {
  constexpr int64_t kMillion = 1'000'000;
  const int64_t micros =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  google::protobuf::Timestamp now;
  now.set_seconds(micros / kMillion);
  now.set_nanos(static_cast<int>(micros % kMillion * 1000));
  return now;
}

}  // namespace rbm::server
