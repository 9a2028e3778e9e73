// Real units: normal, with the mean field / precision and the variance 1 / precision.

#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/base/eigen.h"
#include "core/layers/units/unit_math.h"

namespace rbm {
namespace {

class Gaussian : public RealUnitMath {
 public:
  Gaussian()
      : RealUnitMath(
            {.type = UnitType::kGaussian, .name = "gaussian", .may_be_hidden = true, .cost = 400}) {
  }

  void Mean(const UnitInput& input, MatrixView means) const override {
    for (size_t r = 0; r < means.rows; ++r) {
      AsArray(means.row(r)) = AsArray(input.fields.row(r)) / AsArray(input.precisions.row(r));
    }
  }

  void Draw(const UnitInput& input, ConstMatrixView uniforms, MatrixView states) const override {
    Mean(input, states);
    for (size_t r = 0; r < states.rows; ++r) {
      AsArray(states.row(r)) +=
          AsArray(uniforms.row(r)).ndtri() / AsArray(input.precisions.row(r)).sqrt();
    }
  }

  double LogNormalizer(std::span<const float> field, std::span<const float> precision,
                       float beta) const override {
    double sum = 0;
    for (size_t u = 0; u < field.size(); ++u) {
      const double scaled = double{beta} * field[u];
      sum += scaled * scaled / precision[u] - (precision[u] == 1 ? 0 : std::log(precision[u]));
    }
    return (sum + field.size() * std::log(2 * std::numbers::pi)) / 2;
  }

  Graph::Value MeanIn(Graph& /*graph*/, const Graph::Value& fields) const override {
    return fields;
  }
};

}  // namespace

const UnitMath& GaussianMath() {
  static const Gaussian math;
  return math;
}

}  // namespace rbm
