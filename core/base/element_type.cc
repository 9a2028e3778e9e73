#include "core/base/element_type.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace rbm {
namespace {

template <typename Element>
Element Load(bool big_endian, const char* stored) {
  std::array<char, sizeof(Element)> bytes;
  std::memcpy(bytes.data(), stored, sizeof(Element));
  if (big_endian) std::ranges::reverse(bytes);
  Element element;
  std::memcpy(static_cast<void*>(&element), bytes.data(), sizeof(Element));
  return element;
}

template <typename Element>
void Convert(bool big_endian, const char* elements, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<float>(Load<Element>(big_endian, elements + i * sizeof(Element)));
}

template <typename One, typename Two, typename Four, typename Eight>
auto BySize(size_t bytes) {
  if (bytes <= 2) return bytes == 1 ? Convert<One> : Convert<Two>;
  return bytes == 4 ? Convert<Four> : Convert<Eight>;
}

auto ConverterOf(ElementType type) {
  switch (type.kind) {
    case ElementType::Kind::kSigned:
      return BySize<int8_t, int16_t, int32_t, int64_t>(type.bytes);
    case ElementType::Kind::kUnsigned:
      return BySize<uint8_t, uint16_t, uint32_t, uint64_t>(type.bytes);
    case ElementType::Kind::kFloat:
      return BySize<uint8_t, Eigen::half, float, double>(type.bytes);
    default:
      return &Convert<Eigen::bfloat16>;
  }
}

}  // namespace

void ToFloats(ElementType type, const char* elements, std::span<float> values) {
  ConverterOf(type)(type.big_endian, elements, values);
}

std::string WholeDigitsOf(ElementType type, const char* element) {
  const bool big = type.big_endian;
  if (type.kind == ElementType::Kind::kSigned && type.bytes >= 4)
    return std::to_string(type.bytes == 8 ? Load<int64_t>(big, element)
                                          : Load<int32_t>(big, element));
  if (type.kind == ElementType::Kind::kUnsigned && type.bytes >= 4)
    return std::to_string(type.bytes == 8 ? Load<uint64_t>(big, element)
                                          : Load<uint32_t>(big, element));
  float narrow = 0;
  ToFloats(type, element, {&narrow, 1});
  const double number = type.bytes == 8 ? Load<double>(big, element) : narrow;
  const bool whole = std::abs(number) < 0x1p53 && number == std::floor(number);
  return whole ? std::to_string(static_cast<int64_t>(number)) : "";
}

}  // namespace rbm
