#include "core/base/safetensors.h"

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/json_counts.h"
#include "core/base/matrix.h"

namespace rbm {
namespace {

using nlohmann::json;

constexpr size_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr const char* kMetadata = "__metadata__";

ElementType TypeOf(const std::string& tensor, const std::string& dtype) {
  if (dtype == "F32") return {ElementType::Kind::kFloat, 4};
  if (dtype == "F64") return {ElementType::Kind::kFloat, 8};
  if (dtype == "F16") return {ElementType::Kind::kFloat, 2};
  if (dtype == "BF16") return {ElementType::Kind::kBrainFloat, 2};
  Reject("the tensor {} holds {}, not floats", Quote(tensor), Quote(dtype));
}

Tensor ParseTensor(const std::string& name, const json& entry, std::string_view data) {
  Tensor tensor{TypeOf(name, entry.at("dtype")), CountsAt(entry, "shape"), {}};
  const auto [begin, end] = TwoCountsAt(entry, "data_offsets");
  if (begin > end || end > data.size()) {
    Reject("the file is cut short: the tensor {} lies past its end", Quote(name));
  }
  size_t bytes = tensor.type.bytes;
  bool overflow = false;
  for (const size_t extent : tensor.shape)
    overflow |= __builtin_mul_overflow(bytes, extent, &bytes);
  if (overflow || bytes != end - begin) {
    Reject("the shape of the tensor {} disagrees with its {} bytes", Quote(name), end - begin);
  }
  tensor.bytes = data.substr(begin, bytes);
  return tensor;
}

}  // namespace

size_t SafetensorsHeaderBytes(std::string_view file) {
  uint64_t bytes = 0;
  file.copy(reinterpret_cast<char*>(&bytes), sizeof(bytes));
  return bytes;
}

Safetensors ParseSafetensors(std::string_view file) {
  const uint64_t header_bytes = SafetensorsHeaderBytes(file);
  if (file.size() <= sizeof(header_bytes) || file[sizeof(header_bytes)] != '{') {
    Reject("this is not a safetensors file");
  }

  file.remove_prefix(sizeof(header_bytes));
  if (header_bytes > std::min(file.size(), kMaxHeaderBytes)) {
    Reject("the file is cut short, or is not a safetensors file");
  }
  try {
    const json header = json::parse(file.substr(0, header_bytes));
    Safetensors contents;
    for (const auto& [name, entry] : header.items()) {
      if (name != kMetadata) {
        contents.tensors[name] = ParseTensor(name, entry, file.substr(header_bytes));
      } else if (!entry.is_null()) {
        entry.get_to(contents.metadata);
      }
    }
    return contents;
  } catch (const json::exception& error) {
    Reject("the safetensors header is malformed: {}", Quote(error.what()));
  }
}

std::string SerializeSafetensors(const Safetensors& contents) {
  json header = {{kMetadata, contents.metadata}};
  size_t offset = 0;
  for (const auto& [name, tensor] : contents.tensors) {
    header[name] = {{"dtype", "F32"},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.bytes.size()}}};
    offset += tensor.bytes.size();
  }
  std::string text = header.dump();
  text.resize(RoundUp(text.size(), sizeof(uint64_t)), ' ');
  std::string file(BytesOf(std::array<uint64_t, 1>{text.size()}));
  file.reserve(file.size() + text.size() + offset);
  file += text;
  for (const auto& [name, tensor] : contents.tensors) file += tensor.bytes;
  return file;
}

}  // namespace rbm
