#pragma once

#include <array>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace rbm {

// The library would cast a negative or fractional number in silence.
inline std::vector<size_t> CountsAt(const nlohmann::json& object, const char* key) {
  const nlohmann::json& list = object.at(key);
  for (const nlohmann::json& count : list) {
    if (!count.is_number_unsigned())
      Reject("the file's {} must hold whole numbers that are not negative", key);
  }
  return list;
}

inline std::array<size_t, 2> TwoCountsAt(const nlohmann::json& object, const char* key) {
  const std::vector<size_t> counts = CountsAt(object, key);
  if (counts.size() != 2) Reject("the file's {} must hold two numbers", key);
  return {counts[0], counts[1]};
}

}  // namespace rbm
