#pragma once

#include <span>
#include <string_view>

#include "core/base/graph.h"
#include "core/base/matrix.h"
#include "core/layers/units/unit_type.h"

namespace rbm {

// What a group of units is given. Their density is proportional to
// exp(field . x - precision . x^2 / 2) over the states that their type allows.
struct UnitInput {
  ConstMatrixView fields;
  // Empty for discrete units.
  ConstMatrixView precisions;
};

struct UnitTraits {
  UnitType type;
  // In options and in model files.
  std::string_view name;
  // Its states are 0 and 1, so they are packed as bits and have no precision.
  bool discrete = false;
  // A group of such units is one variable, of whose units exactly one is on. Otherwise each unit
  // is a variable.
  bool one_hot = false;
  bool may_be_hidden = false;
  // Of drawing one unit, in the units of StepCost().
  size_t cost = 0;
};

// All that is particular to one type of unit. Each type has one constant object, in its own file.
class UnitMath : public UnitTraits {
 public:
  explicit UnitMath(const UnitTraits& traits) : UnitTraits(traits) {}
  virtual ~UnitMath() = default;

  virtual void Mean(const UnitInput& input, MatrixView means) const = 0;
  // `uniforms` has a column for each variable, strictly between 0 and 1.
  virtual void Draw(const UnitInput& input, ConstMatrixView uniforms, MatrixView states) const = 0;
  // Of one row, with its field multiplied by `beta`.
  virtual double LogNormalizer(std::span<const float> field, std::span<const float> precision,
                               float beta) const = 0;
  // The bias that gives an independent unit about this mean, at a precision of 1.
  virtual float BiasFor(float mean) const = 0;
  // Mean() at a precision of 1, as ONNX operators.
  virtual Graph::Value MeanIn(Graph& graph, const Graph::Value& fields) const = 0;
};

std::span<const UnitMath* const> AllUnitTypes();
// Throws if the type is not among those.
const UnitMath& MathOf(UnitType type);

}  // namespace rbm
