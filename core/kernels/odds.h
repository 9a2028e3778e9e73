#pragma once

#include <span>

namespace rbm {

// Adding w to the field of a binary unit multiplies its normalizer by off + on * e^w, where those
// are its chances before. This is the logarithm of the product of such factors, and needs no
// exponential if the `boosts` e^w serve many rows. The positive w must add up to less than
// kLargestBoost, and so must the sizes of the negative ones.
inline constexpr float kLargestBoost = 80;
double LogOfBoostedChances(std::span<const float> off, std::span<const float> on,
                           std::span<const float> boosts);

}  // namespace rbm
