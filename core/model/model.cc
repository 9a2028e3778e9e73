#include "core/model/model.h"

namespace rbm {

Stack Model::stack() const {
  if (kind == ModelKind::kAutoencoder) return Lowest(StackOf(network), depth());
  Stack all = StackOf(upper);
  all.insert(all.begin(), &rbm);
  return all;
}

size_t Model::depth() const {
  if (kind == ModelKind::kBm) return bm.hidden.size() == 0 ? 0 : 1;
  return kind == ModelKind::kAutoencoder ? network.size() / 2 : 1 + upper.size();
}

const Layer& Model::hidden(size_t layer) const {
  if (depth() == 0) {
    Fail(ErrorKind::kFailedPrecondition,
         "this bm has no hidden units, and so no features; train it with --hidden N");
  }
  if (layer > depth()) Reject("the model's hidden layers are 1 to {}, not {}", depth(), layer);
  if (kind == ModelKind::kRbm) return rbm.hidden;
  return kind == ModelKind::kBm ? bm.hidden : LayerAt(stack(), layer == 0 ? depth() : layer);
}

Levels Model::TypicalMeans() const {
  Levels levels = hidden_means;
  levels.insert(levels.begin(), base_means);
  return levels;
}

Matrix Model::Filters() const {
  if (kind != ModelKind::kBm) return stack()[0]->transposed;
  return Matrix(bm.couplings.view().Columns(0, bm.visible.size()));
}

Stack Model::AllRbms() const {
  Stack all = StackOf(upper);
  if (kind != ModelKind::kBm) all.insert(all.begin(), &rbm);
  for (const Rbm& layer : network) all.push_back(&layer);
  return all;
}

size_t Model::Width() const {
  if (kind == ModelKind::kRbm && labels.empty())
    return std::max(rbm.visible.size(), rbm.hidden.size());
  size_t units = visible().size() + bm.hidden.size();
  for (const Rbm* part : AllRbms()) units += part->hidden.size();
  return units;
}

}  // namespace rbm
