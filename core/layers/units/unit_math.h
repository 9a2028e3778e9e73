#pragma once

#include <span>
#include <string_view>

#include "core/base/graph.h"
#include "core/base/matrix.h"
#include "core/layers/units/unit_type.h"

namespace rbm {

// What a group of real units is given. Their density is proportional to
// exp(field . x - precision . x^2 / 2) over the states that their type allows.
struct UnitInput {
  ConstMatrixView fields;
  ConstMatrixView precisions;
};

struct UnitTraits {
  UnitType type;
  // In options and in model files.
  std::string_view name;
  // Its states are 0 and 1, so they are packed as bits and have no precision.
  bool discrete = false;
  // A group of such units is one variable, of whose units no two are on. Otherwise each unit is a
  // variable.
  bool one_hot = false;
  // A discrete variable has a state in which no unit is on.
  bool may_be_off = false;
  // A variable's units stand for rising values, so neighbours should get similar weights.
  bool ordered = false;
  bool may_be_hidden = false;
  // Of drawing one unit, in the units of StepCost().
  size_t cost = 0;
};

// All that is particular to one type of unit. Each type has one constant object, in its own file.
// The traits of a discrete type are all that the kernels need to draw it.
class UnitMath : public UnitTraits {
 public:
  explicit UnitMath(const UnitTraits& traits) : UnitTraits(traits) {}
  virtual ~UnitMath() = default;

  // Of one row, with its field multiplied by `beta`.
  virtual double LogNormalizer(std::span<const float> field, std::span<const float> precision,
                               float beta) const = 0;
  // The biases that give a group on its own about these means, at a precision of 1.
  virtual void BiasesFor(std::span<const float> means, std::span<float> biases) const = 0;
  // The means at a precision of 1, as ONNX operators.
  virtual Graph::Value MeanIn(Graph& graph, const Graph::Value& fields) const = 0;
};

// Every type that is not discrete.
class RealUnitMath : public UnitMath {
 public:
  using UnitMath::UnitMath;

  virtual void Mean(const UnitInput& input, MatrixView means) const = 0;
  // `uniforms` are strictly between 0 and 1.
  virtual void Draw(const UnitInput& input, ConstMatrixView uniforms, MatrixView states) const = 0;

  void BiasesFor(std::span<const float> means, std::span<float> biases) const override {
    std::ranges::copy(means, biases.begin());
  }
};

std::span<const UnitMath* const> AllUnitTypes();
// Throws if the type is not among those.
const UnitMath& MathOf(UnitType type);

}  // namespace rbm
