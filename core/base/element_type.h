#pragma once

#include <cstddef>
#include <span>

namespace rbm {

// How a binary file stores one number.
struct ElementType {
  enum class Kind { kSigned, kUnsigned, kFloat, kBrainFloat };

  Kind kind = Kind::kFloat;
  // 1, 2, 4 or 8. Floats have at least 2, and brain floats exactly 2.
  size_t bytes = 4;
  bool big_endian = false;
};

// Converts `values.size()` elements, which need no alignment.
void ToFloats(ElementType type, const char* elements, std::span<float> values);

}  // namespace rbm
