#include "core/model/scores.h"

#include <cmath>

#include "core/model/queries.h"

namespace rbm {
namespace {

// Rows that tie, up to rounding, count half.
double PercentileOf(double energy, std::span<const float> quantiles) {
  const double rounding = 1e-4 + 1e-6 * std::abs(energy);
  const auto below = std::ranges::lower_bound(quantiles, energy - rounding) - quantiles.begin();
  const auto not_above = std::ranges::upper_bound(quantiles, energy + rounding) - quantiles.begin();
  return 50.0 * static_cast<double>(below + not_above) / quantiles.size();
}

const Density& DensityOf(const Model& model) {
  return model.machine->RequireDensity("free energy or score");
}

}  // namespace

std::vector<double> FreeEnergies(const Model& model, RowsView rows, const Execution& execution) {
  std::vector<double> energies = DensityOf(model).FreeEnergies(rows, std::nullopt, 0, execution);
  for (size_t r = 0; r < rows.rows() && !model.visible().discrete(); ++r)
    energies[r] += LogDeviations(model.columns, rows, r);
  return energies;
}

std::vector<double> LogProbabilities(const Model& model, RowsView rows,
                                     std::span<const double> free_energies,
                                     const LogPartition& partition, size_t first_row,
                                     const Execution& execution) {
  std::vector<double> scores(free_energies.begin(), free_energies.end());
  if (HasProbabilities(model.visible(), rows)) {
    const States drawn = Binarize(model.visible(), rows, RandomKey(partition.seed), first_row);
    scores = FreeEnergies(model, drawn.view(), execution);
  }
  for (double& score : scores) score = -score - partition.value;
  return scores;
}

void FitSums::Add(const Model& model, RowsView rows, uint64_t seed, size_t first_row,
                  const Execution& execution) {
  const Layer& visible = model.visible();
  Matrix reconstruction(rows.rows(), rows.cols());
  model.machine->Reconstruct(rows, reconstruction.view(), execution);
  squared_error += SquaredError(visible, rows, reconstruction.view());

  std::vector<double> energies;
  Matrix conditionals;
  if (const Density* density = model.machine->density()) {
    const RandomKey key(seed);
    binarized |= HasProbabilities(visible, rows);
    energies.resize(rows.rows());
    const States drawn = Binarize(visible, rows, key, first_row);
    conditionals =
        density->Examine(drawn.view(), key, first_row, energies, execution).log_probabilities;
  }
  const bool has_conditionals = conditionals.rows() != 0;
  double pseudo = pseudo_likelihood.value_or(0);
  const std::vector<Group> variables = visible.Variables();
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t v = 0; v < variables.size(); ++v) {
      if (std::isnan(rows.At(r, variables[v].first))) continue;
      ++known_cells;
      if (has_conditionals) pseudo += conditionals(r, v);
    }
  }
  for (size_t r = 0; r < energies.size(); ++r) {
    const double to_own_units = LogDeviations(model.columns, rows, r);
    free_energy += energies[r] + to_own_units;
    pseudo -= to_own_units;
  }
  if (has_conditionals) pseudo_likelihood = pseudo;
}

std::vector<float> EnergyQuantiles(const Model& model, RowsView states,
                                   const Execution& execution) {
  constexpr size_t kMostQuantiles = 1000;
  std::vector<double> energies;
  ForEachBlock(states.rows(), RowsPerBlock(model.Width()), [&](size_t first, size_t count) {
    std::ranges::copy(
        DensityOf(model).FreeEnergies(states.Slice(first, count), std::nullopt, 0, execution),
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
  std::vector<double> energies(rows.rows());
  Matrix shortfalls;
  if (most_causes == 0) {
    energies = DensityOf(model).FreeEnergies(states.view(), std::nullopt, 0, execution);
  } else {
    shortfalls =
        DensityOf(model).Examine(states.view(), std::nullopt, 0, energies, execution).shortfalls;
  }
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
