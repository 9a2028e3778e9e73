#pragma once

#include <google/protobuf/timestamp.pb.h>

#include <string>
#include <string_view>

namespace rbm::server {

// Models, datasets and tags are named alike. Such a name is safe as a file name.
bool IsName(std::string_view name);

// `what` is "model", "dataset" or "tag".
void CheckName(std::string_view what, std::string_view name);

// `prefix`, a dash, and random digits.
std::string FreshName(std::string_view prefix);
bool IsFreshName(std::string_view name);

void CheckRequestId(std::string_view request_id);

// NAME, NAME@NUMBER or NAME@TAG.
struct Reference {
  explicit Reference(std::string_view text);

  bool pinned() const { return number != 0 || !tag.empty(); }

  std::string name;
  int64_t number = 0;
  std::string tag;
};

google::protobuf::Timestamp Now();

}  // namespace rbm::server
