#pragma once

#include <span>

#include "core/base/matrix.h"

namespace rbm {

// The numbers are stored in model files.
enum class UnitType { kBinary = 1, kGaussian = 2, kCategorical = 3, kRectified = 4 };

// What a group of units is given. Their density is proportional to
// exp(field . x - precision . x^2 / 2) over the states that their type allows.
struct UnitInput {
  ConstMatrixView fields;
  // Empty for discrete units.
  ConstMatrixView precisions;
};

// The mathematics of one type of unit. A categorical group is one variable, with a unit for each
// category; in other groups each unit is a variable.
class UnitMath {
 public:
  virtual ~UnitMath() = default;

  virtual void Mean(const UnitInput& input, MatrixView means) const = 0;
  // `uniforms` has a column for each variable, strictly between 0 and 1.
  virtual void Draw(const UnitInput& input, ConstMatrixView uniforms, MatrixView states) const = 0;
  // Of one row, with its field multiplied by `beta`.
  virtual double LogNormalizer(std::span<const float> field, std::span<const float> precision,
                               float beta) const = 0;
  // Of drawing one unit, in the units of StepCost().
  virtual size_t Cost() const = 0;
};

const UnitMath& BinaryMath();
const UnitMath& CategoricalMath();
const UnitMath& GaussianMath();
const UnitMath& RectifiedMath();

}  // namespace rbm
