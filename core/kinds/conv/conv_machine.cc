#include "core/kinds/conv/conv_machine.h"

#include "core/kernels/weight_update.h"
#include "core/kinds/conv/holes.h"

namespace rbm {

void PassUp(std::span<const ConvRbm> layers, RowsView rows, const Outputs& outputs,
            const Execution& execution) {
  if (layers.size() == 1) return InferPooled(layers[0], rows, outputs, execution);
  Matrix chances(rows.rows(), layers[0].pooled().size());
  InferPooled(layers[0], rows, {.means = chances.view()}, execution);
  PassUp(layers.subspan(1), chances.view(), outputs, execution);
}

std::vector<const Layer*> ConvMachine::hidden_layers() const {
  std::vector<const Layer*> pooled(layers_.size());
  std::ranges::transform(layers_, pooled.begin(), [](const ConvRbm& rbm) { return &rbm.pooled(); });
  return pooled;
}

std::vector<size_t> ConvMachine::LayerSizes() const {
  std::vector<size_t> sizes(layers_.size());
  std::ranges::transform(layers_, sizes.begin(),
                         [](const ConvRbm& rbm) { return rbm.shape().filters; });
  return sizes;
}

void ConvMachine::Features(size_t layer, RowsView rows, const Outputs& outputs,
                           const Execution& execution) const {
  const std::span<const ConvRbm> used = std::span(layers_).first(layer);
  if (!HasHoles(rows)) return PassUp(used, rows, outputs, execution);
  if (layer == 1) return Complete(rows, {.hidden_means = outputs.means}, execution);
  Matrix lowest(rows.rows(), layers_[0].pooled().size());
  Complete(rows, {.hidden_means = lowest.view()}, execution);
  PassUp(used.subspan(1), lowest.view(), outputs, execution);
}

void ConvMachine::Decode(size_t layer, RowsView hidden, MatrixView means,
                         const Execution& execution) const {
  const ConvRbm& rbm = layers_[layer - 1];
  if (layer == 1) return Unpool(rbm, hidden, means, execution);
  Matrix below(hidden.rows(), rbm.visible().size());
  Unpool(rbm, hidden, below.view(), execution);
  Decode(layer - 1, below.view(), means, execution);
}

void ConvMachine::Reconstruct(RowsView rows, MatrixView means, const Execution& execution) const {
  Matrix filled;
  rbm::Reconstruct(layers_[0], WithExpectations(*this, rows, filled, execution), means, execution);
}

void ConvMachine::Complete(RowsView rows, const Marginals& outputs,
                           const Execution& execution) const {
  Marginalize(layers_[0], density_.base(), rows, outputs, execution);
}

void ConvMachine::DrawHoles(MatrixView rows, std::span<const float> /*means*/, RandomKey key,
                            const Execution& execution) const {
  rbm::DrawHoles(layers_[0], density_.base(), rows, key, execution);
}

Matrix ConvMachine::Filters() const { return Transposed(layers_[0].filters()); }

size_t ConvMachine::ChainBytes() const {
  constexpr size_t kUsualThreads = 4;
  size_t bytes = 0;
  for (const ConvRbm& rbm : layers_) bytes = std::max(bytes, RowPassBytes(rbm.shape()));
  return kUsualThreads * bytes;
}

}  // namespace rbm
