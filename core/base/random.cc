#include "core/base/random.h"

#include <cmath>
#include <numbers>
#include <random>
#include <utility>

namespace rbm {

double RandomKey::Normal() const {
  const double radius = std::sqrt(-2 * std::log1p(-With(0).Uniform()));
  return radius * std::cos(2 * std::numbers::pi * With(1).Uniform());
}

void Shuffle(std::span<uint32_t> items, RandomKey key) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[key.With(left).bits() % left]);
  }
}

uint64_t FreshSeed() {
  thread_local std::random_device device;
  return ((uint64_t{device()} << 32) | device()) >> 11;
}

}  // namespace rbm
