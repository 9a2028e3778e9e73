#include "core/sample/tempered.h"

#include <numeric>

namespace rbm {

double TemperedRbm::BaseLogPartition() const {
  return base_.LogNormalizer(base_.bias) + rbm_.hidden.LogNormalizer(rbm_.hidden.bias, 0);
}

void TemperedRbm::DrawFromBase(ChainStreams streams, StatesView visible,
                               ConstBitsView barred) const {
  const ConstMatrixView every_row{base_.bias.data(), visible.rows(), base_.size(), 0};
  Outputs draw = streams.With(Purpose::kChainStart).Draw(Side::kVisible, 0, visible);
  draw.barred = barred;
  base_.Activate(every_row, draw);
}

double TemperedRbm::LogRatio(RowsView visible, size_t row, std::span<const float> field, float from,
                             float to) const {
  const double own_energy = rbm_.visible.Energy(visible, row) - base_.Energy(visible, row);
  return (double{from} - to) * own_energy + rbm_.hidden.LogNormalizer(field, to) -
         rbm_.hidden.LogNormalizer(field, from);
}

void TemperedRbm::DrawHidden(RowsView visible, std::span<const float> betas, Outputs draw,
                             MatrixView fields, const Execution& execution) const {
  draw.betas = betas;
  draw.fields = fields;
  Infer(rbm_, Side::kHidden, visible, draw, execution);
}

void TemperedRbm::DrawVisible(RowsView hidden, std::span<const float> betas, Outputs draw,
                              const Execution& execution) const {
  draw.betas = betas;
  draw.base = &base_;
  Infer(rbm_, Side::kVisible, hidden, draw, execution);
}

Layer BaseLayer(const Rbm& rbm, std::span<const float> means) {
  if (!means.empty()) return LayerWithMeans(rbm.visible, means);
  // Each unit's field when every hidden unit is half on, kept from freezing.
  constexpr float kStrongest = 4;
  Layer base = rbm.visible;
  for (size_t i = 0; i < base.size(); ++i) {
    const std::span<const float> weights = rbm.weights.row(i);
    const float field = base.bias[i] + std::accumulate(weights.begin(), weights.end(), 0.0F) / 2;
    base.bias[i] = std::clamp(field, -kStrongest, kStrongest);
  }
  return base;
}

void AnnealFromBase(const TemperedRbm& path, size_t steps, ChainStreams streams, StatesView visible,
                    const Execution& execution) {
  path.DrawFromBase(streams, visible);
  streams = streams.With(Purpose::kForward);
  States hidden = path.rbm().hidden.MakeStates(visible.rows());
  for (size_t step = 0; step < steps; ++step) {
    execution.ThrowIfCancelled();
    const std::vector<float> betas(visible.rows(), static_cast<float>(step + 1) / steps);
    path.DrawHidden(visible, betas, streams.Draw(Side::kHidden, step, hidden.view()), {},
                    execution);
    path.DrawVisible(hidden.view(), betas, streams.Draw(Side::kVisible, step, visible), execution);
  }
}

}  // namespace rbm
