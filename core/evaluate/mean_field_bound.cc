#include "core/evaluate/mean_field_bound.h"

#include "core/base/eigen.h"

namespace rbm {
namespace {

// Every sweep raises the bound, and the first few do nearly all.
constexpr size_t kSweeps = 4;

// Of independent units with this field and these means: their entropy less their own mean energy.
double OwnTerm(const Layer& layer, std::span<const float> field, std::span<const float> means) {
  return layer.LogNormalizer(field) -
         ((AsArray(field) - AsArray(layer.bias)).cast<double>() * AsArray(means).cast<double>())
             .sum();
}

void Raise(LogPartitionBound& best, double value, std::span<const float> means) {
  if (value > best.value) best = {value, {means.begin(), means.end()}};
}

}  // namespace

LogPartitionBound MeanFieldBound(const Rbm& rbm, RowsView rows, const Execution& execution) {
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
    Raise(best,
          OwnTerm(rbm.hidden, hidden_fields.row(r), hidden.row(r)) +
              rbm.visible.LogNormalizer(visible_fields.row(r)),
          visible.row(r));
  }
  return best;
}

LogPartitionBound MeanFieldBound(const Sites& sites, RowsView rows, const Execution& execution) {
  const Matrix starts = ToMatrix(rows);
  LogPartitionBound best;
  Matrix field(1, sites.units.size());
  Matrix means(1, sites.units.size());
  for (size_t r = 0; r < starts.rows(); ++r) {
    execution.ThrowIfCancelled();
    // Greedy sweeps find the mode's most probable state, and the units are fitted around it.
    SiteChain chain(sites, starts.row(r), {});
    for (size_t sweep = 0; sweep < 2 * kSweeps; ++sweep) {
      if (sweep == kSweeps) chain.Release();
      chain.SweepAt(0);
    }
    Raise(best,
          (AsArray(chain.state()) * (AsArray(sites.units.bias) + AsArray(chain.input()) / 2)).sum(),
          chain.state().first(rows.cols()));
    AsArray(field.row(0)) = AsArray(sites.units.bias) + AsArray(chain.input());
    sites.units.Activate(field.view(), {.means = means.view()});
    const auto mean = AsEigen(means.view());
    Raise(best,
          OwnTerm(sites.units, field.row(0), means.row(0)) +
              (mean * AsEigen(sites.couplings.view())).cwiseProduct(mean).sum() / 2,
          means.row(0).first(rows.cols()));
  }
  return best;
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
