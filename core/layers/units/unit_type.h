#pragma once

namespace rbm {

// The numbers are stored in files, and are those of the API.
enum class UnitType { kBinary = 1, kGaussian = 2, kCategorical = 3, kRectified = 4 };

}  // namespace rbm
