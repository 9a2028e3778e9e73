#include "core/kinds/bm/site_sums.h"

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"

namespace rbm {
namespace {

constexpr size_t kChains = 16;
constexpr size_t kAnnealingSteps = 40;
constexpr size_t kAveragedSteps = 40;

// Minus the energy of every joint state of the variables that are missing in a row, numbered as for
// ForEachUnitOn().
std::vector<double> LogWeights(const Sites& sites, std::span<const float> row) {
  std::vector<float> held(sites.units.size());
  std::vector<Group> missing;
  for (const Group& variable : sites.variables) {
    if (variable.first >= row.size() || variable.HasHole(row)) {
      missing.push_back(variable);
    } else {
      std::copy_n(&row[variable.first], variable.size, &held[variable.first]);
    }
  }
  const SiteChain rest(sites, held, {});
  std::vector<double> weights{
      (AsArray(held) * (AsArray(sites.units.bias) + AsArray(rest.input()) / 2))
          .cast<double>()
          .sum()};
  // Each variable multiplies the states so far. `fields` is one unit's field in each of those.
  std::vector<double> fields;
  for (size_t v = 0; v < missing.size(); ++v) {
    const size_t states = weights.size();
    weights.resize(states * missing[v].levels());
    for (size_t level = missing[v].levels(); level-- > 0;) {
      const size_t unit = missing[v].UnitAt(level);
      if (unit == SIZE_MAX) continue;
      const bool barred = unit < row.size() && !std::isnan(row[unit]);
      fields.assign(states, barred ? -INFINITY : sites.units.bias[unit] + rest.input()[unit]);
      for (size_t earlier = 0, count = 1; earlier < v; count *= missing[earlier++].levels()) {
        for (size_t its_level = missing[earlier].levels(); its_level-- > 0;) {
          const size_t other = missing[earlier].UnitAt(its_level);
          const double coupling = other == SIZE_MAX ? 0 : sites.couplings(unit, other);
          for (size_t s = 0; s < count; ++s) fields[its_level * count + s] = fields[s] + coupling;
        }
      }
      for (size_t s = 0; s < states; ++s) weights[level * states + s] = weights[s] + fields[s];
    }
  }
  return weights;
}

// The work on one row. Each way returns minus its free energy.
struct Row {
  const Sites& sites;
  std::span<const float> known;
  RandomKey key;
  bool averages;
  SiteChain start{sites, known, key};
  // Both only of the free units.
  std::vector<float> means = std::vector<float>(sites.units.size());
  std::vector<float> draw = means;

  double Sum() {
    std::vector<double> weights = LogWeights(sites, known);
    const double log_sum = Normalize(weights);
    for (size_t state = 0; state < weights.size() && averages; ++state) {
      ForEachUnitOn(start.free_variables(), state,
                    [&](size_t unit) { means[unit] += static_cast<float>(weights[state]); });
    }
    ForEachUnitOn(start.free_variables(), Pick(weights, key.Uniform()),
                  [&](size_t unit) { draw[unit] = 1; });
    return log_sum;
  }

  double Estimate() {
    std::vector<SiteChain> chains;
    std::vector<double> weights;
    for (size_t c = 0; c < kChains; ++c)
      weights.push_back(chains.emplace_back(sites, known, key.With(c)).Anneal(kAnnealingSteps));
    const double log_mean = Normalize(weights) - std::log(kChains);
    std::ranges::copy(chains[Pick(weights, key.Uniform())].state(), draw.begin());
    for (size_t c = 0; c < kChains && averages; ++c) {
      std::vector<float> chances(means.size());
      for (size_t step = 0; step < kAveragedSteps; ++step) chains[c].Sweep(1, chances);
      AsArray(means) += AsArray(chances) * static_cast<float>(weights[c] / kAveragedSteps);
    }
    return log_mean;
  }

  void Write(const std::vector<float>& free_values, MatrixView out, size_t row) const {
    for (size_t u = 0; u < out.cols; ++u) {
      out.row(row)[u] =
          u < known.size() && !std::isnan(known[u]) ? known[u] : std::min(free_values[u], 1.0F);
    }
  }
};

}  // namespace

void Marginalize(const Sites& sites, RowsView rows, const Marginals& outputs,
                 const Execution& execution) {
  const Matrix values = ToMatrix(rows);
  execution.ParallelFor(rows.rows(), rows.rows() * sites.SweepCost(), [&](size_t r) {
    execution.ThrowIfCancelled();
    Row row{sites, values.row(r), KeyOfRow(outputs.key, outputs.first_row + r),
            !outputs.expectations.empty()};
    const double log_sum =
        CountStates(row.start.free_variables()) <= kMostSiteStates ? row.Sum() : row.Estimate();
    row.Write(row.means, outputs.expectations, r);
    row.Write(row.draw, outputs.draws, r);
    if (!outputs.free_energies.empty()) outputs.free_energies[r] = -log_sum;
  });
}

double ExactLogPartition(const Sites& sites, const Execution& execution) {
  if (CountStates(sites.variables) > kMaxEnumeratedStates)
    Reject("an exact sum needs a bm of at most 25 binary units, or as few states");
  std::span<const Group> inner = sites.variables;
  while (CountStates(inner) > kMostSiteStates) inner = inner.subspan(1);
  const std::span<const Group> outer(sites.variables.data(), inner.data());
  std::vector<double> sums(static_cast<size_t>(CountStates(outer)));
  execution.ParallelFor(sums.size(), sums.size() << 16, [&](size_t state) {
    execution.ThrowIfCancelled();
    std::vector<float> held(inner[0].first);
    ForEachUnitOn(outer, state, [&](size_t unit) { held[unit] = 1; });
    sums[state] = LogSumExp(LogWeights(sites, held));
  });
  return LogSumExp(sums);
}

std::array<AisRun, 2> TwoWayAis(const Sites& sites, RowsView start, size_t steps,
                                const Schedule& schedule, RandomKey key,
                                const Execution& execution) {
  const Matrix rows = ToMatrix(start);
  std::array<AisRun, 2> runs;
  execution.ParallelFor(2, rows.rows() * steps * sites.SweepCost(), [&](size_t way) {
    std::vector<SiteChain> chains;
    for (size_t r = 0; r < rows.rows(); ++r) {
      SiteChain& chain = chains.emplace_back(
          sites, way == 0 ? std::span<const float>() : rows.row(r), key.With(way).With(r));
      if (way == 0) continue;
      // The reverse bound holds for samples of the machine, so the rows first settle into it.
      chain.Anneal(kAnnealingSteps);
      chain.Release();
      for (size_t step = 0; step < CeilDiv(steps, 10); ++step) chain.Sweep();
      execution.ThrowIfCancelled();
    }
    const auto move = [&](float from, float to, std::span<double> log_weights) {
      execution.ThrowIfCancelled();
      for (size_t r = 0; r < chains.size(); ++r) {
        log_weights[r] += (double{to} - from) * chains[r].LogSlope();
        chains[r].Sweep(to);
      }
    };
    runs[way] = RunAis(move, chains.size(), sites.base.LogNormalizer(sites.base.bias),
                       way == 0 ? Direction::kCooling : Direction::kHeating, steps, schedule);
  });
  return runs;
}

LogPartitionBound MeanFieldBound(const Sites& sites, RowsView rows, const Execution& execution) {
  constexpr size_t kSweeps = 4;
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
    best.Raise(
        (AsArray(chain.state()) * (AsArray(sites.units.bias) + AsArray(chain.input()) / 2)).sum(),
        chain.state().first(rows.cols()));
    AsArray(field.row(0)) = AsArray(sites.units.bias) + AsArray(chain.input());
    sites.units.Activate(field.view(), {.means = means.view()});
    const auto mean = AsEigen(means.view());
    best.Raise(EntropyLessOwnEnergy(sites.units, field.row(0), means.row(0)) +
                   (mean * AsEigen(sites.couplings.view())).cwiseProduct(mean).sum() / 2,
               means.row(0).first(rows.cols()));
  }
  return best;
}

}  // namespace rbm
