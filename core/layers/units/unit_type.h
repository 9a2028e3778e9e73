#pragma once

namespace rbm {

// The numbers are stored in files, and those of hidden types are the API's.
enum class UnitType {
  kBinary = 1,
  kGaussian = 2,
  kCategorical = 3,
  kRectified = 4,
  kExclusive = 5,
  kOrdered = 6,
};

}  // namespace rbm
