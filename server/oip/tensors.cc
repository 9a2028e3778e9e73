#include "server/oip/tensors.h"

#include <fmt/ranges.h>
#include <google/protobuf/wrappers.pb.h>

#include <array>
#include <cmath>
#include <cstring>

#include "core/base/element_type.h"
#include "core/base/error.h"
#include "core/base/file.h"
#include "core/table/cells.h"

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

// The first dimension counts the rows, unless it is the only one. `raw` is null if the tensor holds
// its own contents.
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

v1::Matrix InputOf(const inference::ModelInferRequest& request, int index) {
  const bool is_raw =
      !request.raw_input_contents().empty() && !request.inputs(index).has_contents();
  return FromTensor(request.inputs(index), is_raw ? &request.raw_input_contents(index) : nullptr);
}

v1::Matrix JoinColumns(const inference::ModelInferRequest& request) {
  v1::Matrix rows;
  std::vector<v1::Matrix> columns;
  bool has_text = false;
  for (const inference::InferTensor& input : request.inputs()) {
    const v1::Matrix& column =
        columns.emplace_back(WithContext("the input " + Quote(input.name()), [&] {
          return InputOf(request, static_cast<int>(columns.size()));
        }));
    if (columns.size() == 1) rows.set_rows(input.shape(0));
    const size_t given = column.values_size() + column.cells_size();
    if (size_t{column.rows()} * column.columns() != rows.rows() || input.shape(0) != rows.rows() ||
        given != rows.rows()) {
      Reject(
          "the model takes one input named {0}, or one for each column; {1} must then have {2} "
          "cells and the shape [{2}] or [{2}, 1]",
          kInput, Quote(input.name()), rows.rows());
    }
    has_text |= !column.cells().empty();
    rows.add_column_names(input.name());
  }
  rows.set_columns(columns.size());
  for (int r = 0; r < static_cast<int>(rows.rows()); ++r) {
    for (v1::Matrix& column : columns) {
      if (!has_text) {
        rows.add_values(column.values(r));
      } else if (column.cells().empty()) {
        rows.add_cells(std::isnan(column.values(r)) ? "" : Cell{column.values(r), {}}.Key());
      } else {
        rows.add_cells(std::move(*column.mutable_cells(r)));
      }
    }
  }
  return rows;
}

bool TakesUnseenAsMissing(const inference::ModelInferRequest& request) {
  const auto found = request.parameters().find(kUnseenAsMissing);
  if (found == request.parameters().end()) return false;
  if (!found->second.has_bool_param()) Reject("{} must be true or false", kUnseenAsMissing);
  return found->second.bool_param();
}

}  // namespace

v1::Matrix RowsOf(const inference::ModelInferRequest& request) {
  const int inputs = request.inputs_size();
  if (inputs == 0) Reject("the model takes one input named {}, or one for each column", kInput);
  if (const int raw = request.raw_input_contents_size(); raw != 0 && raw != inputs)
    Reject("{} inputs cannot have {} raw contents", inputs, raw);
  v1::Matrix rows = inputs == 1 && request.inputs(0).name() == kInput ? InputOf(request, 0)
                                                                      : JoinColumns(request);
  rows.set_unseen_as_missing(TakesUnseenAsMissing(request));
  return rows;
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
