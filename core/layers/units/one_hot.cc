// Groups of units that are one variable: softmax units, of which exactly one is on, and exclusive
// ones, which may also all be off.

#include <numeric>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/layers/units/unit_math.h"

namespace rbm {
namespace {

class OneHot : public UnitMath {
 public:
  OneHot(UnitType own_type, std::string_view own_name)
      : UnitMath({.type = own_type,
                  .name = own_name,
                  .discrete = true,
                  .one_hot = true,
                  .may_be_off = own_type == UnitType::kExclusive,
                  .ordered = own_type == UnitType::kOrdered,
                  .cost = 100}) {}

  double LogNormalizer(std::span<const float> field, std::span<const float> /*precision*/,
                       float beta) const override {
    float largest = beta * AsArray(field).maxCoeff();
    if (may_be_off) largest = std::max(largest, 0.0F);
    const double on = (beta * AsArray(field) - largest).max(kLowestExponent).exp().sum();
    return largest + std::log(on + (may_be_off ? std::exp(-double{largest}) : 0));
  }

  void BiasesFor(std::span<const float> means, std::span<float> biases) const override {
    constexpr double kLeastChance = 1e-6;
    const double off =
        may_be_off ? std::max(kLeastChance, 1 - std::accumulate(means.begin(), means.end(), 0.0))
                   : 1;
    std::ranges::transform(means, biases.begin(),
                           [off](float mean) { return static_cast<float>(std::log(mean / off)); });
  }

  Graph::Value MeanIn(Graph& graph, const Graph::Value& fields) const override {
    Graph::Value given_on = graph.Apply("Softmax", {fields});
    if (!may_be_off) return given_on;
    const Graph::Value log_sum = graph.Apply("Sub", {fields, graph.Apply("LogSoftmax", {fields})});
    return graph.Apply("Mul", {given_on, graph.Apply("Sigmoid", {log_sum})});
  }
};

}  // namespace

const UnitMath& CategoricalMath() {
  static const OneHot math(UnitType::kCategorical, "categorical");
  return math;
}

const UnitMath& ExclusiveMath() {
  static const OneHot math(UnitType::kExclusive, "exclusive");
  return math;
}

const UnitMath& OrderedMath() {
  static const OneHot math(UnitType::kOrdered, "ordered");
  return math;
}

}  // namespace rbm
