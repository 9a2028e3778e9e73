// Units that are 0 or 1.

#include <cmath>

#include "core/kernels/activation.h"
#include "core/layers/units/unit_math.h"

namespace rbm {
namespace {

class Binary : public UnitMath {
 public:
  Binary()
      : UnitMath({.type = UnitType::kBinary,
                  .name = "binary",
                  .discrete = true,
                  .may_be_off = true,
                  .may_be_hidden = true,
                  .cost = 64}) {}

  double LogNormalizer(std::span<const float> field, std::span<const float> /*precision*/,
                       float beta) const override {
    return SoftplusSum(field, beta);
  }

  void BiasesFor(std::span<const float> means, std::span<float> biases) const override {
    std::ranges::transform(means, biases.begin(),
                           [](float mean) { return std::log(mean / (1 - mean)); });
  }

  Graph::Value MeanIn(Graph& graph, const Graph::Value& fields) const override {
    return graph.Apply("Sigmoid", {fields});
  }
};

}  // namespace

const UnitMath& BinaryMath() {
  static const Binary math;
  return math;
}

}  // namespace rbm
