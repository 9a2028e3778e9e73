// Gaussian units that are cut off below 0. Their precision is always 1.

#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "core/base/eigen.h"
#include "core/layers/units/unit_math.h"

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

class Rectified : public RealUnitMath {
 public:
  Rectified()
      : RealUnitMath({.type = UnitType::kRectified,
                      .name = "rectified",
                      .may_be_hidden = true,
                      .cost = 1200}) {}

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

  // Far below 0 the usual formula cancels, and Laplace's continued fraction takes over.
  Graph::Value MeanIn(Graph& graph, const Graph::Value& fields) const override {
    const Graph::Value density = graph.Apply(
        "Exp", {graph.Apply("Mul", {graph.Apply("Mul", {fields, fields}), graph.Number(-0.5)})});
    const Graph::Value mass = graph.Apply(
        "Add",
        {graph.Apply("Erf", {graph.Apply("Div", {fields, graph.Number(std::numbers::sqrt2)})}),
         graph.Number(1)});
    const Graph::Value ratio = graph.Apply("Mul", {graph.Apply("Div", {density, mass}),
                                                   graph.Number(std::sqrt(2 / std::numbers::pi))});
    const Graph::Value depth = graph.Apply("Neg", {fields});
    Graph::Value fraction = graph.Number(0);
    for (int term = 64; term > 0; --term)
      fraction = graph.Apply("Div", {graph.Number(term), graph.Apply("Add", {depth, fraction})});
    return graph.Apply("Where", {graph.Apply("Less", {fields, graph.Number(-1)}), fraction,
                                 graph.Apply("Add", {fields, ratio})});
  }
};

}  // namespace

const UnitMath& RectifiedMath() {
  static const Rectified math;
  return math;
}

}  // namespace rbm
