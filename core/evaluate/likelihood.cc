#include "core/evaluate/likelihood.h"

#include "core/evaluate/exact.h"
#include "core/evaluate/log_sum.h"
#include "core/model/mean_field.h"
#include "core/sample/undirected_part.h"

namespace rbm {
namespace {

// Importance sampling, with the upward pass as the proposal for the layers under the top one. The
// logarithm of an unbiased estimate errs low on average.
double DbnFreeEnergy(const Stack& stack, const Levels& typical, RowsView row, RandomKey key) {
  constexpr size_t kDraws = 16;
  std::vector<double> log_weights(kDraws);
  States below = SpreadRows(row, kDraws);
  // Any proposal will do, so holes are simply given their means.
  Matrix input = ToMatrix(below.view());
  for (size_t d = 0; d < kDraws; ++d) {
    for (size_t u = 0; u < input.cols(); ++u) {
      if (std::isnan(input(d, u))) input(d, u) = typical[0][u];
    }
  }
  for (size_t level = 0; level + 1 < stack.size(); ++level) {
    const Rbm& rbm = *stack[level];
    States above = rbm.hidden.MakeStates(kDraws);
    Matrix up(kDraws, rbm.hidden.size());
    Matrix down(kDraws, rbm.visible.size());
    Infer(rbm, Side::kHidden,
          HasHoles(below.view()) ? RowsView(input.view()) : RowsView(below.view()),
          {.fields = up.view(), .states = above.view(), .key = key.With(level)});
    Infer(rbm, Side::kVisible, above.view(), {.fields = down.view()});
    for (size_t d = 0; d < kDraws; ++d) {
      log_weights[d] += rbm.visible.LogProbability(down.row(d), below.view(), d) -
                        rbm.hidden.LogProbability(up.row(d), above.view(), d);
    }
    below = std::move(above);
  }
  const std::vector<double> top = FreeEnergy(*stack.back(), Side::kVisible, below.view());
  for (size_t d = 0; d < kDraws; ++d) log_weights[d] -= top[d];
  return -LogMeanExp(log_weights).value;
}

}  // namespace

std::vector<double> FreeEnergies(const Model& model, RowsView rows, std::optional<RandomKey> key,
                                 size_t first_row, const Execution& execution) {
  RequireDistribution(model, "free energy");
  if (model.kind == ModelKind::kDbm) {
    return MeanField(model.stack(), model.TypicalMeans(), rows, {}, MeanField::kSweeps, execution)
        .FreeEnergies();
  }
  if (model.kind == ModelKind::kRbm && !HasHoles(rows))
    return FreeEnergy(model.rbm, Side::kVisible, rows, execution);
  std::vector<double> energies(rows.rows());
  const Marginals outputs{.free_energies = energies, .key = key, .first_row = first_row};
  if (model.kind == ModelKind::kBm) {
    Marginalize(Sites(model), rows, outputs, execution);
  } else if (model.upper.empty()) {
    Marginalize({model.rbm, BaseLayer(model)}, rows, outputs, execution);
  } else {
    const Stack stack = model.stack();
    const Levels typical = model.TypicalMeans();
    execution.ParallelFor(rows.rows(), rows.rows() * StepCost(model.rbm), [&](size_t r) {
      execution.ThrowIfCancelled();
      energies[r] = DbnFreeEnergy(stack, typical, rows.Slice(r, 1),
                                  KeyOfRow(key, first_row + r).With(Purpose::kLayers));
    });
  }
  return energies;
}

bool GivesBounds(const Model& model) {
  return !model.upper.empty() || CountStates(model.bm.hidden.Variables()) > kMostSiteStates;
}

bool CanEnumerate(const Model& model) {
  if (model.kind == ModelKind::kBm)
    return CountStates(model.bm.Units().Variables()) <= kMaxEnumeratedStates;
  if (model.kind != ModelKind::kDbm) return CanEnumerate(*model.stack().back());
  return std::ranges::any_of(std::array{Side::kVisible, Side::kHidden}, [&](Side side) {
    return CountStates(JoinedLayer(model.stack(), side).Variables()) <= kMaxEnumeratedStates;
  });
}

LogPartition EnumeratePartition(const Model& model, const Execution& execution) {
  return ExactPartition(model.kind == ModelKind::kBm
                            ? ExactLogPartition(Sites(model), execution)
                            : ExactLogPartition(UndirectedPart(model).rbm(), execution));
}

LogPartitionBound BoundPartition(const Model& model, RowsView rows, const Execution& execution) {
  if (model.kind == ModelKind::kBm) return MeanFieldBound(Sites(model), rows, execution);
  const UndirectedPart part(model);
  return MeanFieldBound(part.rbm(), part.Lift(rows, {}, execution).view(), execution);
}

LogPartition EstimatePartition(const Model& model, RowsView rows, std::span<const float> means,
                               RandomKey key, const Execution& execution) {
  if (!model.base_means.empty()) means = model.base_means;
  if (model.kind == ModelKind::kBm)
    return EstimatePartition(Sites(model.bm.Units(), model.bm.couplings, means), rows, key,
                             execution);
  if (model.upper.empty())
    return EstimatePartition({model.rbm, LayerWithMeans(model.rbm.visible, means)}, rows, key,
                             execution);
  constexpr size_t kEnoughRows = 256;
  const UndirectedPart part(model);
  return EstimatePartition(part.path(),
                           part.Lift(SpreadRows(rows, kEnoughRows).view(), {key}, execution).view(),
                           key, execution);
}

LogPartition EstimateFromMode(const Model& model, const LogPartitionBound& bound,
                              double other_modes, RandomKey key, const Execution& execution) {
  const std::optional<UndirectedPart> part =
      model.kind == ModelKind::kBm ? std::nullopt
                                   : std::optional<UndirectedPart>(std::in_place, model);
  const Layer& layer = part ? part->rbm().visible : model.visible();
  // Kept off 0 and 1, so that every state stays possible at the base.
  constexpr float kNeutralShare = 0.02F;
  std::vector<float> means = NeutralMeans(layer);
  for (size_t u = 0; u < means.size(); ++u)
    means[u] = std::lerp(bound.means[u], means[u], kNeutralShare);
  const Layer base = LayerWithMeans(layer, means);
  constexpr size_t kStarts = 128;
  States starts = layer.MakeStates(kStarts);
  base.Activate({base.bias.data(), kStarts, base.size(), 0}, {.states = starts.view(), .key = key});
  LogPartition found = part ? EstimatePartition({part->rbm(), base}, starts.view(), key, execution)
                            : EstimatePartition(Sites(model.bm.Units(), model.bm.couplings, means),
                                                starts.view(), key, execution);
  // These chains may have missed the modes of the first estimate in their turn.
  found.high = LogSumExp(std::array{std::max(found.high, bound.value), other_modes});
  found.reliable &=
      !Refutes(bound.value, found.value) && found.high - found.value <= kUnreliableGap;
  found.value = std::max(found.value, bound.value);
  return found;
}

}  // namespace rbm
