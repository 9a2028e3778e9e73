// Gaussian units that are cut off below 0. Their precision is always 1.

#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/base/eigen.h"
#include "core/model/units/unit_math.h"

namespace rbm {
namespace {

// Below this field, the normal distribution's tail underflows a float.
constexpr float kFarTail = -11;

template <typename Real>
Real NormalCdf(Real x) {
  return std::erfc(-x / std::numbers::sqrt2_v<Real>) / 2;
}

// The normalizer is the ratio of the normal distribution function to its density. In the far tail
// it is 1 / (-field + this), by Laplace's continued fraction; and this is also the mean.
double FarTailMean(double field) {
  double rest = 0;
  for (int term = 8; term >= 1; --term) rest = term / (rest - field);
  return rest;
}

double LogNormalizerOf(double field) {
  if (field < kFarTail) return -std::log(FarTailMean(field) - field);
  return std::log(NormalCdf(field)) + (field * field + std::log(2 * std::numbers::pi)) / 2;
}

class Rectified : public UnitMath {
 public:
  void Mean(const UnitInput& input, MatrixView means) const override {
    AsEigen(means) = AsEigen(input.fields).unaryExpr([](float field) {
      return static_cast<float>(field < kFarTail ? FarTailMean(field)
                                                 : field + std::exp(-LogNormalizerOf(field)));
    });
  }

  void Draw(const UnitInput& input, ConstMatrixView uniforms, MatrixView states) const override {
    for (size_t r = 0; r < states.rows; ++r) {
      const auto field = AsArray(input.fields.row(r));
      const auto uniform = AsArray(uniforms.row(r));
      auto state = AsArray(states.row(r));
      state = uniform * field.max(kFarTail).unaryExpr(&NormalCdf<float>);
      state = (field - state.ndtri()).max(0);
      for (Eigen::Index u = 0; u < field.size(); ++u) {
        // There the distribution is exponential, to within a part in a hundred.
        if (field[u] < kFarTail)
          state[u] = static_cast<float>(-std::log(uniform[u]) * FarTailMean(field[u]));
      }
    }
  }

  double LogNormalizer(std::span<const float> field, std::span<const float> /*precision*/,
                       float beta) const override {
    double sum = 0;
    for (const float one : field) sum += LogNormalizerOf(double{beta} * one);
    return sum;
  }

  size_t Cost() const override { return 1200; }
};

}  // namespace

const UnitMath& RectifiedMath() {
  static const Rectified math;
  return math;
}

}  // namespace rbm
