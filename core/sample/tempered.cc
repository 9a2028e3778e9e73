#include "core/sample/tempered.h"

#include <numbers>

namespace rbm {

double TemperedRbm::BaseLogPartition() const {
  return Layer::LogNormalizer(base_.bias) + std::numbers::ln2 * rbm_.hidden.size();
}

void TemperedRbm::DrawFromBase(ChainStreams streams, BitsView visible) const {
  const ConstMatrixView every_row{base_.bias.data(), visible.rows, base_.size(), 0};
  Activate(every_row, streams.With(Purpose::kChainStart).Draw(Side::kVisible, 0, visible));
}

double TemperedRbm::LogRatio(ConstBitsView visible, size_t row, std::span<const float> field,
                             float from, float to) const {
  const double own_energy = rbm_.visible.Energy(visible, row) - base_.Energy(visible, row);
  return (double{from} - to) * own_energy + Layer::LogNormalizer(field, to) -
         Layer::LogNormalizer(field, from);
}

void TemperedRbm::DrawHidden(ConstBitsView visible, std::span<const float> betas, Activation draw,
                             MatrixView fields, const Execution& execution) const {
  draw.betas = betas;
  draw.fields = fields;
  Infer(rbm_, Side::kHidden, visible, draw, execution);
}

void TemperedRbm::DrawVisible(ConstBitsView hidden, std::span<const float> betas, Activation draw,
                              const Execution& execution) const {
  draw.betas = betas;
  draw.base = base_.bias;
  Infer(rbm_, Side::kVisible, hidden, draw, execution);
}

void AnnealFromBase(const TemperedRbm& path, size_t steps, ChainStreams streams, BitsView visible,
                    const Execution& execution) {
  path.DrawFromBase(streams, visible);
  streams = streams.With(Purpose::kForward);
  BitMatrix hidden(visible.rows, path.rbm().hidden.size());
  for (size_t step = 0; step < steps; ++step) {
    execution.ThrowIfCancelled();
    const std::vector<float> betas(visible.rows, static_cast<float>(step + 1) / steps);
    path.DrawHidden(visible, betas, streams.Draw(Side::kHidden, step, hidden.view()), {},
                    execution);
    path.DrawVisible(hidden.view(), betas, streams.Draw(Side::kVisible, step, visible), execution);
  }
}

}  // namespace rbm
