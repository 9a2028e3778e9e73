#include "core/train/optimizer/backprop.h"

#include "core/base/eigen.h"
#include "core/kernels/packing.h"
#include "core/kernels/product.h"
#include "core/kernels/weight_update.h"

namespace rbm {
namespace {

// Zero for the units that are dropped, and for the others what keeps the mean at 1.
Matrix Mask(size_t rows, size_t cols, float dropped, RandomKey key) {
  const std::vector<float> kept(cols, 1 - dropped);
  BitMatrix bits(rows, cols);
  for (size_t r = 0; r < rows; ++r) DrawBits(kept, key.With(r), bits.view().row(r));
  Matrix mask(rows, cols);
  UnpackBits(bits.view(), 1 / (1 - dropped), mask.view());
  return mask;
}

void Multiply(Matrix& values, const Matrix& factors) {
  for (size_t r = 0; r < values.rows(); ++r) AsArray(values.row(r)) *= AsArray(factors.row(r));
}

// `errors` are the slopes with respect to the layer's fields, each already divided by the rows.
void SetBiasGradient(const Matrix& errors, Gradient& gradient) {
  gradient.hidden = ColumnMeans(errors.view());
  AsArray(gradient.hidden) *= static_cast<float>(errors.rows());
}

}  // namespace

ForwardPass::ForwardPass(std::vector<const Dense*> layers, bool sums_out, Matrix inputs,
                         const Dropout& dropout, const Execution& execution)
    : layers_(std::move(layers)),
      sums_out_(sums_out),
      execution_(execution),
      last_fields_(inputs.rows(), layers_.back()->output.size()) {
  const size_t rows = inputs.rows();
  if (dropout.inputs > 0) Multiply(inputs, Mask(rows, inputs.cols(), dropout.inputs, dropout.key));
  values_.push_back(std::move(inputs));
  slopes_.emplace_back();
  for (size_t level = 1; level < layers_.size(); ++level) {
    const Dense& layer = *layers_[level - 1];
    Matrix values(rows, layer.output.size());
    Project(values_.back().view(), layer.weights, layer.output,
            sums_out ? Outputs{.fields = values.view()} : Outputs{.means = values.view()},
            execution);
    Matrix& slopes = slopes_.emplace_back(rows, values.cols());
    for (size_t r = 0; r < rows; ++r) {
      const auto mean = AsArray(values.row(r));
      if (layer.output.binary()) {
        AsArray(slopes.row(r)) = mean * (1 - mean);
      } else {
        AsArray(slopes.row(r)) = 1;
      }
    }
    if (dropout.hidden > 0 && !sums_out) {
      const Matrix mask =
          Mask(rows, values.cols(), dropout.hidden, dropout.key.With(Purpose::kHidden).With(level));
      Multiply(values, mask);
      Multiply(slopes, mask);
    }
    values_.push_back(std::move(values));
  }

  const Dense& last = *layers_.back();
  Matrix means(rows, last.output.size());
  if (sums_out) {
    SumOutHidden(layers_[0]->output, last, values_[1].view(), last_fields_.view(), execution);
    last.output.Activate(last_fields_.view(), {.means = means.view()});
  } else {
    Project(values_.back().view(), last.weights, last.output,
            {.fields = last_fields_.view(), .means = means.view()}, execution);
  }
  values_.push_back(std::move(means));
}

std::vector<double> ForwardPass::LogProbabilities(ConstMatrixView targets) const {
  std::vector<double> scores(targets.rows);
  for (size_t r = 0; r < targets.rows; ++r)
    scores[r] = layers_.back()->output.LogProbability(last_fields_.row(r), targets, r);
  return scores;
}

// A label's field grows with each hidden field by that unit's mean, given the label.
Matrix ForwardPass::ThroughSummedHidden(const Matrix& errors, Gradient& gradient) const {
  const Dense& to_labels = *layers_[1];
  Matrix below(errors.rows(), values_[1].cols());
  Matrix by_label(errors.cols(), below.cols());
  Matrix means(errors.cols(), below.cols());
  for (size_t r = 0; r < errors.rows(); ++r) {
    layers_[0]->output.Activate(FieldsForEachLabel(to_labels, values_[1].row(r)).view(),
                                {.means = means.view()});
    for (size_t label = 0; label < errors.cols(); ++label) {
      AsArray(means.row(label)) *= errors(r, label);
      AsArray(by_label.row(label)) += AsArray(means.row(label));
      AsArray(below.row(r)) += AsArray(means.row(label));
    }
  }
  gradient.weights = Transposed(by_label);
  gradient.visible_data_mean.assign(below.cols(), 0);
  return below;
}

void ForwardPass::Backpropagate(ConstMatrixView targets,
                                std::span<Gradient* const> gradients) const {
  // For every type of unit, log p grows with the field by the value less the mean.
  Matrix errors(targets.rows, targets.cols);
  for (size_t r = 0; r < targets.rows; ++r) {
    auto error = AsArray(errors.row(r));
    error = (AsArray(targets.row(r)) - AsArray(means().row(r))) / static_cast<float>(targets.rows);
    if (HasHoles(targets.Slice(r, 1))) error = error.isNaN().select(0, error);
  }
  for (size_t level = layers_.size(); level-- > 0;) {
    Gradient& gradient = *gradients[level];
    // Adding and taking away this much turns what would become slow denormals into zero.
    constexpr float kFloor = 1e-12F;
    for (size_t r = 0; r < errors.rows(); ++r)
      AsArray(errors.row(r)) = (AsArray(errors.row(r)) + kFloor) - kFloor;
    SetBiasGradient(errors, gradient);
    if (sums_out_ && level == 1) {
      errors = ThroughSummedHidden(errors, gradient);
      continue;
    }
    gradient.visible_data_mean = ColumnMeans(values_[level].view());
    MultiplyAndActivate(Transposed(values_[level]).view(), errors, {},
                        {.fields = gradient.weights.view()}, execution_);
    if (level == 0) break;
    Matrix below(errors.rows(), values_[level].cols());
    MultiplyAndActivate(errors.view(), layers_[level]->transposed, {}, {.fields = below.view()},
                        execution_);
    Multiply(below, slopes_[level]);
    errors = std::move(below);
  }
}

}  // namespace rbm
