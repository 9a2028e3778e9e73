// Softmax units: exactly one of the group is 1.

#include <numeric>

#include "core/base/eigen.h"
#include "core/layers/units/unit_math.h"

namespace rbm {
namespace {

// Smaller weights would be slow denormals.
constexpr float kLowestExponent = -60;

class Categorical : public UnitMath {
 public:
  Categorical()
      : UnitMath({.type = UnitType::kCategorical,
                  .name = "categorical",
                  .discrete = true,
                  .one_hot = true,
                  .cost = 200}) {}

  void Mean(const UnitInput& input, MatrixView means) const override {
    for (size_t r = 0; r < means.rows; ++r) {
      const auto field = AsArray(input.fields.row(r));
      auto mean = AsArray(means.row(r));
      mean = (field - field.maxCoeff()).max(kLowestExponent).exp();
      // Eigen's order of summation would depend on the address.
      mean *= 1 / std::accumulate(mean.begin(), mean.end(), 0.0F);
    }
  }

  void Draw(const UnitInput& input, ConstMatrixView uniforms, MatrixView states) const override {
    Mean(input, states);
    for (size_t r = 0; r < states.rows; ++r) {
      const std::span<float> state = states.row(r);
      size_t chosen = 0;
      float left = uniforms.row(r)[0];
      for (const float chance : state) chosen += (left -= chance) > 0 ? 1 : 0;
      // Rounding may leave the chances' sum just below the draw.
      if (chosen == state.size()) chosen = std::ranges::max_element(state) - state.begin();
      std::ranges::fill(state, 0.0F);
      state[chosen] = 1;
    }
  }

  double LogNormalizer(std::span<const float> field, std::span<const float> /*precision*/,
                       float beta) const override {
    const float largest = beta * AsArray(field).maxCoeff();
    return double{largest} +
           std::log((beta * AsArray(field) - largest).max(kLowestExponent).exp().sum());
  }

  float BiasFor(float mean) const override { return std::log(mean); }

  Graph::Value MeanIn(Graph& graph, const Graph::Value& fields) const override {
    return graph.Apply("Softmax", {fields});
  }
};

}  // namespace

const UnitMath& CategoricalMath() {
  static const Categorical math;
  return math;
}

}  // namespace rbm
