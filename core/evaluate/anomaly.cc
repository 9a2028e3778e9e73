#include "core/evaluate/anomaly.h"

#include <cmath>

#include "core/evaluate/fit.h"
#include "core/evaluate/likelihood.h"
#include "core/evaluate/queries.h"

namespace rbm {
namespace {

// Rows that tie, up to rounding, count half.
double PercentileOf(double energy, std::span<const float> quantiles) {
  const double rounding = 1e-4 + 1e-6 * std::abs(energy);
  const auto below = std::ranges::lower_bound(quantiles, energy - rounding) - quantiles.begin();
  const auto not_above = std::ranges::upper_bound(quantiles, energy + rounding) - quantiles.begin();
  return 50.0 * static_cast<double>(below + not_above) / quantiles.size();
}

}  // namespace

States Realize(const Model& model, RowsView rows, std::optional<RandomKey> key,
               const Execution& execution) {
  States drawn = Binarize(model.visible(), rows, key, 0);
  if (!HasHoles(drawn.view())) return drawn;
  Matrix filled(rows.rows(), rows.cols());
  Complete(model, drawn.view(), {.draws = filled.view(), .key = key}, execution);
  States states = model.visible().MakeStates(rows.rows());
  CopyRows(filled.view(), states.view());
  return states;
}

std::vector<float> EnergyQuantiles(const Model& model, RowsView states,
                                   const Execution& execution) {
  constexpr size_t kMostQuantiles = 1000;
  std::vector<double> energies;
  ForEachBlock(states.rows(), RowsPerBlock(model.Width()), [&](size_t first, size_t count) {
    std::ranges::copy(FreeEnergies(model, states.Slice(first, count), std::nullopt, 0, execution),
                      std::back_inserter(energies));
  });
  std::ranges::sort(energies);
  std::vector<float> quantiles(std::min(kMostQuantiles, energies.size()));
  for (size_t q = 0; q < quantiles.size(); ++q) {
    quantiles[q] = static_cast<float>(energies[((q + 1) * energies.size() - 1) / quantiles.size()]);
  }
  return quantiles;
}

std::vector<Anomaly> FindAnomalies(const Model& model, RowsView rows, size_t most_causes,
                                   const Execution& execution) {
  const States states = Realize(model, rows, std::nullopt, execution);
  const std::vector<double> energies =
      FreeEnergies(model, states.view(), std::nullopt, 0, execution);
  const Matrix shortfalls = most_causes == 0 || model.kind != ModelKind::kRbm
                                ? Matrix()
                                : ConditionalsOf(model.rbm, states.view(), execution).shortfalls;
  const std::vector<Group> variables = model.visible().Variables();

  std::vector<Anomaly> anomalies(rows.rows());
  for (size_t r = 0; r < rows.rows(); ++r) {
    std::vector<Anomaly::Cause> causes;
    for (size_t v = 0; v < shortfalls.cols(); ++v) {
      if (shortfalls(r, v) > 0 && !std::isnan(rows.At(r, variables[v].first)))
        causes.push_back({v, shortfalls(r, v)});
    }
    std::ranges::stable_sort(causes, std::greater(), &Anomaly::Cause::nats);
    anomalies[r] = {PercentileOf(energies[r], model.energy_quantiles),
                    {causes.begin(), causes.begin() + std::min(most_causes, causes.size())}};
  }
  return anomalies;
}

}  // namespace rbm
