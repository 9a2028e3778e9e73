// The list of unit types.

#include <array>

#include "core/base/error.h"
#include "core/layers/units/unit_math.h"

namespace rbm {

const UnitMath& BinaryMath();
const UnitMath& GaussianMath();
const UnitMath& CategoricalMath();
const UnitMath& RectifiedMath();
const UnitMath& ExclusiveMath();
const UnitMath& OrderedMath();

std::span<const UnitMath* const> AllUnitTypes() {
  static const std::array all{&BinaryMath(),    &GaussianMath(),  &CategoricalMath(),
                              &RectifiedMath(), &ExclusiveMath(), &OrderedMath()};
  return all;
}

const UnitMath& MathOf(UnitType type) {
  for (const UnitMath* math : AllUnitTypes()) {
    if (math->type == type) return *math;
  }
  Reject("the unit type {} is not known", static_cast<int>(type));
}

}  // namespace rbm
