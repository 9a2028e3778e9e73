#include "core/train/optimizer/parameters.h"

#include "core/kernels/weight_update.h"
#include "core/train/tuning.h"

namespace rbm {

Parameters ParameterBlock::Current() const {
  if (input == nullptr) return {weights, {}, {}, output.bias};
  return {weights, input->bias, input->precision, output.bias};
}

void ParameterBlock::Assign(Parameters values) const {
  weights = std::move(values.weights);
  transposed = Transposed(weights);
  output.bias = std::move(values.output_bias);
  if (input == nullptr) return;
  input->bias = std::move(values.input_bias);
  input->precision = std::move(values.input_precision);
}

void ParameterBlock::Restart(std::vector<float> input_means) const {
  using Zeros = std::vector<float>;
  state.mean = Current();
  state.memory = {Matrix(weights.rows(), weights.cols()), Zeros(state.mean.input_bias.size()),
                  Zeros(state.mean.input_precision.size()), Zeros(output.size())};
  state.input_means = std::move(input_means);
  state.output_means = Zeros(output.size());
}

Rbm RbmWith(Parameters values, Layer visible, Layer hidden) {
  visible.bias = std::move(values.input_bias);
  visible.precision = std::move(values.input_precision);
  hidden.bias = std::move(values.output_bias);
  return {std::move(values.weights), std::move(visible), std::move(hidden)};
}

Dense DenseWith(Parameters values, Layer output) {
  output.bias = std::move(values.output_bias);
  return {std::move(values.weights), std::move(output)};
}

Rbm InitialRbm(const Layer& visible, std::span<const float> visible_means, const Layer& hidden,
               uint64_t seed) {
  CheckShape(visible.size(), hidden.size());
  const RandomKey key = RandomKey(seed).With(Purpose::kInitialWeights);
  const std::vector<float> hidden_means = NeutralMeans(hidden);
  Matrix weights(visible.size(), hidden.size());
  Layer lower = LayerWithMeans(visible, visible_means);
  Layer upper = hidden;
  std::ranges::fill(upper.bias, 0.0F);
  for (size_t i = 0; i < lower.size(); ++i) {
    for (size_t j = 0; j < upper.size(); ++j) {
      weights(i, j) =
          static_cast<float>(tuning::kInitialWeightSpread * key.With(i).With(j).Normal());
      // The biases cancel the weights' mean effect, so the layers start at their intended means.
      lower.bias[i] -= weights(i, j) * hidden_means[j];
      upper.bias[j] -= weights(i, j) * visible_means[i];
    }
  }
  return {std::move(weights), std::move(lower), std::move(upper)};
}

}  // namespace rbm
