#include "core/base/element_type.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace rbm {
namespace {

template <typename Element>
void Convert(bool big_endian, const char* elements, std::span<float> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    std::array<char, sizeof(Element)> bytes;
    std::memcpy(bytes.data(), elements + i * sizeof(Element), sizeof(Element));
    if (big_endian) std::ranges::reverse(bytes);
    Element element;
    std::memcpy(static_cast<void*>(&element), bytes.data(), sizeof(Element));
    values[i] = static_cast<float>(element);
  }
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

}  // namespace rbm
