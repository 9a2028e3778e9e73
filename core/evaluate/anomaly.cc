#include "core/evaluate/anomaly.h"

#include <cmath>

#include "core/evaluate/fit.h"
#include "core/evaluate/missing.h"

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

std::vector<float> EnergyQuantiles(const Rbm& rbm, RowsView states, const Execution& execution) {
  constexpr size_t kMostQuantiles = 1000;
  std::vector<double> energies = FreeEnergy(rbm, Side::kVisible, states, execution);
  std::ranges::sort(energies);
  std::vector<float> quantiles(std::min(kMostQuantiles, energies.size()));
  for (size_t q = 0; q < quantiles.size(); ++q) {
    quantiles[q] = static_cast<float>(energies[((q + 1) * energies.size() - 1) / quantiles.size()]);
  }
  return quantiles;
}

std::vector<Anomaly> FindAnomalies(const TemperedRbm& path, std::span<const float> quantiles,
                                   RowsView rows, size_t most_causes, const Execution& execution) {
  const Rbm& rbm = path.rbm();
  const States states = Realize(path, rows, std::nullopt, 0, {}, execution);
  const std::vector<double> energies = FreeEnergy(rbm, Side::kVisible, states.view(), execution);
  const Matrix shortfalls =
      most_causes == 0 ? Matrix() : ConditionalsOf(rbm, states.view(), execution).shortfalls;
  const std::vector<Group> variables = rbm.visible.Variables();

  std::vector<Anomaly> anomalies(rows.rows());
  for (size_t r = 0; r < rows.rows(); ++r) {
    std::vector<Anomaly::Cause> causes;
    for (size_t v = 0; v < shortfalls.cols(); ++v) {
      if (shortfalls(r, v) > 0 && !std::isnan(rows.At(r, variables[v].first)))
        causes.push_back({v, shortfalls(r, v)});
    }
    std::ranges::stable_sort(causes, std::greater(), &Anomaly::Cause::nats);
    anomalies[r] = {PercentileOf(energies[r], quantiles),
                    {causes.begin(), causes.begin() + std::min(most_causes, causes.size())}};
  }
  return anomalies;
}

}  // namespace rbm
