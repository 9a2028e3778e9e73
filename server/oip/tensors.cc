#include "server/oip/tensors.h"

#include <fmt/ranges.h>
#include <google/protobuf/wrappers.pb.h>

#include <array>
#include <cmath>
#include <cstring>

#include "core/base/element_type.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/rows.h"

namespace rbm::server {
namespace {

using Kind = ElementType::Kind;

ElementType TypeNamed(const std::string& name) {
  constexpr std::pair<std::string_view, ElementType> kTypes[] = {
      {"FP32", {Kind::kFloat, 4}},      {"FP64", {Kind::kFloat, 8}},
      {"FP16", {Kind::kFloat, 2}},      {"BF16", {Kind::kBrainFloat, 2}},
      {"BOOL", {Kind::kUnsigned, 1}},   {"UINT8", {Kind::kUnsigned, 1}},
      {"UINT16", {Kind::kUnsigned, 2}}, {"UINT32", {Kind::kUnsigned, 4}},
      {"UINT64", {Kind::kUnsigned, 8}}, {"INT8", {Kind::kSigned, 1}},
      {"INT16", {Kind::kSigned, 2}},    {"INT32", {Kind::kSigned, 4}},
      {"INT64", {Kind::kSigned, 8}}};
  for (const auto& [known, type] : kTypes) {
    if (known == name) return type;
  }
  Reject("{} is no datatype; use FP32, another number type, or BYTES for text", Quote(name));
}

void SetShape(const inference::InferTensor& tensor, v1::Matrix& matrix) {
  constexpr int kMostDimensions = 8;
  const auto& shape = tensor.shape();
  if (shape.empty() || shape.size() > kMostDimensions)
    Reject("the input's shape must be [rows, columns]");
  const bool batch = shape.size() > 1;
  double columns = 1;
  for (int d = batch ? 1 : 0; d < shape.size(); ++d) columns *= static_cast<double>(shape[d]);
  if (*std::min_element(shape.begin(), shape.end()) < 1 || shape[0] > UINT32_MAX ||
      columns > kMaxColumns)
    Reject("the input cannot have the shape [{}]", fmt::join(shape, ", "));
  matrix.set_rows(batch ? shape[0] : 1);
  matrix.set_columns(columns);
}

template <typename Strings>
void SetText(const Strings& strings, v1::Matrix& matrix) {
  // Parsing a string field is protobuf's check for UTF-8.
  google::protobuf::BytesValue bytes;
  for (const std::string_view cell : strings) {
    matrix.add_cells(cell.data(), cell.size());
    bytes.mutable_value()->append(cell).push_back(' ');
  }
  if (!google::protobuf::StringValue().ParseFromString(bytes.SerializeAsString()))
    Reject("the input's text is not UTF-8");
}

// Codes and timestamps have more digits than a float, and keep them as text.
template <typename Numbers>
void SetNumbers(const Numbers& numbers, v1::Matrix& matrix) {
  const auto too_fine = [](auto number) {
    const auto wide = static_cast<long double>(number);
    return std::abs(wide) > 0x1p24 && std::abs(wide) <= 0x1p64 &&
           static_cast<float>(number) != wide;
  };
  if (std::none_of(numbers.begin(), numbers.end(), too_fine))
    return matrix.mutable_values()->Add(numbers.begin(), numbers.end());
  for (const auto number : numbers) matrix.add_cells(fmt::format("{}", number));
}

void SetContents(const inference::InferTensorContents& contents, v1::Matrix& matrix) {
  const auto take = [&](const auto&... fields) {
    if ((int{!fields.empty()} + ...) > 1) Reject("the input has contents of several types");
    (SetNumbers(fields, matrix), ...);
  };
  take(contents.fp32_contents(), contents.fp64_contents(), contents.bool_contents(),
       contents.int_contents(), contents.int64_contents(), contents.uint_contents(),
       contents.uint64_contents());
}

template <typename Number>
void SetWide(const std::string& raw, v1::Matrix& matrix) {
  std::vector<Number> numbers(raw.size() / sizeof(Number));
  std::memcpy(numbers.data(), raw.data(), raw.size());
  SetNumbers(numbers, matrix);
}

void SetRaw(ElementType type, const std::string& raw, v1::Matrix& matrix) {
  const bool eight = type.bytes == 8;
  if (type.kind == Kind::kFloat && eight) return SetWide<double>(raw, matrix);
  if (type.kind == Kind::kSigned && type.bytes >= 4)
    return eight ? SetWide<int64_t>(raw, matrix) : SetWide<int32_t>(raw, matrix);
  if (type.kind == Kind::kUnsigned && type.bytes >= 4)
    return eight ? SetWide<uint64_t>(raw, matrix) : SetWide<uint32_t>(raw, matrix);
  matrix.mutable_values()->Resize(raw.size() / type.bytes, 0);
  ToFloats(type, raw.data(), {matrix.mutable_values()->mutable_data(), raw.size() / type.bytes});
}

}  // namespace

v1::Matrix FromTensor(const inference::InferTensor& tensor, const std::string* raw) {
  v1::Matrix matrix;
  SetShape(tensor, matrix);
  if (tensor.datatype() == "BYTES") {
    raw != nullptr ? SetText(SplitStrings(*raw), matrix)
                   : SetText(tensor.contents().bytes_contents(), matrix);
    return matrix;
  }
  const ElementType type = TypeNamed(tensor.datatype());
  if (raw == nullptr) {
    SetContents(tensor.contents(), matrix);
    return matrix;
  }
  const size_t cells = size_t{matrix.rows()} * matrix.columns();
  if (raw->size() != cells * type.bytes) {
    Reject("{} rows of {} columns in {} need {} bytes, not {}", matrix.rows(), matrix.columns(),
           tensor.datatype(), cells * type.bytes, raw->size());
  }
  SetRaw(type, *raw, matrix);
  return matrix;
}

void AddOutput(const std::string& name, v1::Matrix matrix,
               inference::ModelInferResponse& response) {
  inference::InferTensor& tensor = *response.add_outputs();
  tensor.set_name(name);
  tensor.set_datatype(matrix.cells().empty() ? "FP32" : "BYTES");
  tensor.add_shape(matrix.rows());
  tensor.add_shape(matrix.columns());
  std::string& raw = *response.add_raw_output_contents();
  raw = std::move(*matrix.mutable_data());
  for (const std::string& cell : matrix.cells())
    raw.append(BytesOf(std::array{static_cast<uint32_t>(cell.size())})).append(cell);
}

std::vector<std::string_view> SplitStrings(std::string_view raw) {
  std::vector<std::string_view> strings;
  while (!raw.empty()) {
    uint32_t length = 0;
    raw.copy(reinterpret_cast<char*>(&length), sizeof(length));
    if (raw.size() < sizeof(length) + length) Reject("the input's last string is cut short");
    strings.push_back(raw.substr(sizeof(length), length));
    raw.remove_prefix(sizeof(length) + length);
  }
  return strings;
}

}  // namespace rbm::server
