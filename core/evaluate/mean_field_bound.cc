#include "core/evaluate/mean_field_bound.h"

#include "core/base/eigen.h"

namespace rbm {

double EntropyLessOwnEnergy(const Layer& layer, std::span<const float> field,
                            std::span<const float> means) {
  return layer.LogNormalizer(field) -
         ((AsArray(field) - AsArray(layer.bias)).cast<double>() * AsArray(means).cast<double>())
             .sum();
}

LogPartitionBound MeanFieldBound(const Rbm& rbm, RowsView rows, const Execution& execution) {
  // Every sweep raises the bound, and the first few do nearly all.
  constexpr size_t kSweeps = 4;
  Matrix visible = ToMatrix(rows);
  Matrix visible_fields(rows.rows(), rbm.visible.size());
  Matrix hidden(rows.rows(), rbm.hidden.size());
  Matrix hidden_fields(rows.rows(), rbm.hidden.size());
  for (size_t sweep = 0; sweep < kSweeps; ++sweep) {
    execution.ThrowIfCancelled();
    Infer(rbm, Side::kHidden, visible.view(),
          {.fields = hidden_fields.view(), .means = hidden.view()}, execution);
    Infer(rbm, Side::kVisible, hidden.view(),
          {.fields = visible_fields.view(), .means = visible.view()}, execution);
  }
  LogPartitionBound best;
  for (size_t r = 0; r < rows.rows(); ++r) {
    // The visible units were fitted last, so their normalizer has all the other terms.
    best.Raise(EntropyLessOwnEnergy(rbm.hidden, hidden_fields.row(r), hidden.row(r)) +
                   rbm.visible.LogNormalizer(visible_fields.row(r)),
               visible.row(r));
  }
  return best;
}

ModeStart::ModeStart(const Layer& visible, const LogPartitionBound& mode, RandomKey key)
    : means(NeutralMeans(visible)), states(visible.MakeStates(128)) {
  constexpr float kNeutralShare = 0.02F;
  for (size_t u = 0; u < means.size(); ++u)
    means[u] = std::lerp(mode.means[u], means[u], kNeutralShare);
  base = LayerWithMeans(visible, means);
  base.Activate({base.bias.data(), states.rows(), base.size(), 0},
                {.states = states.view(), .key = key});
}

States ProbingStates(const Layer& layer) {
  constexpr int kEachWay = 4;
  Matrix fields(2 * kEachWay + 1, layer.size());
  for (int probe = -kEachWay; probe <= kEachWay; ++probe)
    AsArray(fields.row(probe + kEachWay)) = probe * std::abs(probe) / 2.0F;
  States states = layer.MakeStates(fields.rows());
  layer.Activate(fields.view(), {.states = states.view()});
  return states;
}

}  // namespace rbm
