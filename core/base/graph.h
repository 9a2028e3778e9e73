#pragma once

#include <string>
#include <vector>

#include "core/base/file.h"
#include "core/base/matrix.h"

namespace rbm {

// A computation that is being written down as ONNX operators, of opset 13. Unit types and kinds of
// model add their own steps through this, and whoever implements it writes the file.
class Graph {
 public:
  // The name of a tensor.
  using Value = std::string;
  // The numbers are ONNX's.
  enum class Type { kFloat = 1, kInt64 = 7, kBool = 9, kDouble = 11 };

  virtual ~Graph() = default;

  // Declares the float input [rows, width].
  virtual Value Input(const char* name, size_t width) = 0;
  // Makes the result of the latest Apply() an output.
  virtual void Output(const char* name, size_t width) = 0;
  virtual Value Constant(std::string_view bytes, Type type, const std::vector<size_t>& shape) = 0;
  // With at most one attribute, a whole number.
  virtual Value Apply(const char* operation, const std::vector<Value>& inputs,
                      const char* attribute = nullptr, int64_t setting = 0) = 0;
  // With one attribute that is a list.
  virtual Value ApplyAlong(const char* operation, const Value& input, const char* attribute,
                           const std::vector<int64_t>& axes) = 0;

  template <typename Element>
  Value Vector(const std::vector<Element>& elements, Type type) {
    return Constant(BytesOf(elements), type, {elements.size()});
  }
  Value Number(double value) {
    return Constant(BytesOf(std::vector{static_cast<float>(value)}), Type::kFloat, {});
  }
  Value Weights(const Matrix& matrix) {
    return Constant(UnpaddedBytes(matrix), Type::kFloat, {matrix.rows(), matrix.cols()});
  }
  Value Cast(const Value& value, Type type) {
    return Apply("Cast", {value}, "to", static_cast<int64_t>(type));
  }
};

}  // namespace rbm
