#pragma once

#include <cstddef>
#include <span>
#include <string>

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

// All the digits of an element that is a whole number. Empty for any other, and for a float so
// large that it has none but whole neighbours.
std::string WholeDigitsOf(ElementType type, const char* element);

}  // namespace rbm
