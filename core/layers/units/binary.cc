// Units that are 0 or 1. A layer of nothing else takes the fused kernels instead.

#include "core/base/eigen.h"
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
                  .may_be_hidden = true,
                  .cost = 64}) {}

  void Mean(const UnitInput& input, MatrixView means) const override {
    Activate(input.fields, {.probabilities = means});
  }

  void Draw(const UnitInput& input, ConstMatrixView uniforms, MatrixView states) const override {
    Mean(input, states);
    AsEigen(states) = (AsEigen(uniforms).array() < AsEigen(states).array()).cast<float>();
  }

  double LogNormalizer(std::span<const float> field, std::span<const float> /*precision*/,
                       float beta) const override {
    return SoftplusSum(field, beta);
  }

  float BiasFor(float mean) const override { return std::log(mean / (1 - mean)); }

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
