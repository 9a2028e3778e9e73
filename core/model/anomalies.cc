#include "core/model/anomalies.h"

#include <cmath>
#include <map>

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

void AddTo(std::span<double> scores, std::span<const float> of_units, RowsView states) {
  for (size_t r = 0; r < states.rows() && !of_units.empty(); ++r)
    scores[r] += Dot(states.Slice(r, 1), of_units);
}

void TurnMisfitsIntoScores(const Model& model, const UnitScores& units, RowsView states,
                           std::span<double> misfits) {
  for (double& misfit : misfits)
    misfit = std::max<double>(misfit, model.usual_misfit.value_or(-INFINITY));
  AddTo(misfits, units.rarities, states);
}

// For each unit, its column among those that give units.
std::vector<size_t> ColumnsOfUnits(const Model& model) {
  std::vector<size_t> columns;
  model.columns.ForEachUsed(model.visible().size(), [&](const Column& column, size_t used, size_t) {
    columns.insert(columns.end(), column.units(), used);
  });
  return columns;
}

// The unit that stands for a variable in a row: the last that is on, or else its first.
size_t UnitToBlame(size_t first, size_t size, RowsView rows, size_t row) {
  size_t unit = first + size - 1;
  while (unit > first && !(rows.At(row, unit) > 0)) --unit;
  return unit;
}

}  // namespace

void RankAgainst(RowsView states, Model& model, const Execution& execution) {
  constexpr size_t kMostQuantiles = 1000;
  std::vector<double> scores;
  ForEachBlock(states.rows(), RowsPerBlock(model.Width()), [&](size_t first, size_t count) {
    std::ranges::copy(
        DensityOf(model).FreeEnergies(states.Slice(first, count), std::nullopt, 0, execution),
        std::back_inserter(scores));
  });
  if (const UnitScores units = ScoreUnits(model.columns); !units.handicaps.empty()) {
    AddTo(scores, units.handicaps, states);
    std::vector<double> misfits = scores;
    std::ranges::sort(misfits);
    model.usual_misfit = static_cast<float>(misfits[misfits.size() / 2]);
    TurnMisfitsIntoScores(model, units, states, scores);
  }
  std::ranges::sort(scores);
  std::vector<float> quantiles(std::min(kMostQuantiles, scores.size()));
  for (size_t q = 0; q < quantiles.size(); ++q)
    quantiles[q] = static_cast<float>(scores[((q + 1) * scores.size() - 1) / quantiles.size()]);
  model.energy_quantiles = std::move(quantiles);
}

std::vector<Anomaly> FindAnomalies(const Model& model, RowsView rows, std::vector<Oddity> oddities,
                                   size_t most_causes, const Execution& execution) {
  const States states = Realize(model, rows, std::nullopt, execution);
  const UnitScores units = ScoreUnits(model.columns);
  std::vector<double> scores(rows.rows());
  Matrix shortfalls;
  if (most_causes == 0) {
    scores = DensityOf(model).FreeEnergies(states.view(), std::nullopt, 0, execution);
  } else {
    std::vector<float> handicaps(units.handicaps.size());
    std::ranges::transform(units.handicaps, units.rarities, handicaps.begin(), std::plus());
    shortfalls = DensityOf(model)
                     .Examine(states.view(), std::nullopt, 0, handicaps, scores, execution)
                     .shortfalls;
  }
  AddTo(scores, units.handicaps, states.view());
  TurnMisfitsIntoScores(model, units, states.view(), scores);

  const std::vector<size_t> columns = ColumnsOfUnits(model);
  for (const Slip& slip : FindSlips(model.columns.blocks, rows)) {
    const Block& block = model.columns.blocks[slip.block];
    oddities.push_back(
        {slip.row, columns[UnitToBlame(block.first, block.size, rows, slip.row)], INFINITY});
  }
  std::ranges::stable_sort(oddities, {}, &Oddity::row);
  const std::vector<float>& quantiles = model.energy_quantiles;
  const std::vector<Group> variables = model.visible().Variables();
  std::vector<Anomaly> anomalies(rows.rows());
  auto oddity = oddities.begin();
  for (size_t r = 0; r < rows.rows(); ++r) {
    std::map<size_t, double> blame;
    for (size_t v = 0; v < shortfalls.cols(); ++v) {
      if (shortfalls(r, v) == 0) continue;
      const size_t unit = UnitToBlame(variables[v].first, variables[v].size, rows, r);
      if (!std::isnan(rows.At(r, unit))) blame[columns[unit]] += shortfalls(r, v);
    }
    // Enough to lift the most usual training row above the strangest, and to be the first cause.
    double impossible = quantiles.back() - std::min<double>(quantiles.front(), scores[r]) + 1;
    for (const auto& [column, nats] : blame) impossible = std::max(impossible, nats + 1);
    for (; oddity != oddities.end() && oddity->row == r; ++oddity) {
      const double nats = std::isfinite(oddity->nats) ? std::min(oddity->nats, 1e30) : impossible;
      blame[oddity->column] += nats;
      scores[r] += nats;
    }

    std::vector<Anomaly::Cause> causes;
    causes.reserve(blame.size());
    for (const auto& [column, nats] : blame) causes.push_back({column, static_cast<float>(nats)});
    std::ranges::stable_sort(causes, std::greater(), &Anomaly::Cause::nats);
    anomalies[r] = {scores[r],
                    PercentileOf(scores[r], quantiles),
                    {causes.begin(), causes.begin() + std::min(most_causes, causes.size())}};
  }
  return anomalies;
}

}  // namespace rbm
