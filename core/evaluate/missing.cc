#include "core/evaluate/missing.h"

#include <mutex>
#include <numeric>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"
#include "core/evaluate/holes.h"
#include "core/sample/clamping.h"

namespace rbm {
namespace {

constexpr size_t kChains = 16;

// The chains first anneal, and are then averaged. A few discrete holes need few steps for either,
// since the known cells hold the hidden units nearly in place.
struct ChainLengths {
  explicit ChainLengths(const Holes& holes) {
    constexpr size_t kFewestCounted = 5;
    constexpr size_t kMostCounted = 20;
    const Layer& layer = holes.rbm.visible;
    const size_t counted = layer.discrete()
                               ? std::clamp(holes.variables.size(), kFewestCounted, kMostCounted)
                               : kMostCounted;
    annealing = 2 * counted;
    averaged = 3 * counted;
  }

  size_t annealing;
  size_t averaged;
};

// As many as cost what the chains do.
double MostSummedStates(const Holes& holes) {
  constexpr double kFewest = 1024;
  constexpr double kStatesForStep = 6;
  const ChainLengths lengths(holes);
  const double cheapness =
      1.0 * MathOf(UnitType::kBinary).cost / MathOf(holes.rbm.hidden.type()).cost;
  return std::max(kFewest,
                  cheapness * kStatesForStep * kChains * (lengths.annealing + lengths.averaged));
}

// The work on one row that has holes. Its outputs hold the row already.
struct Row {
  const Holes& holes;
  size_t index;
  RandomKey key;
  const Marginals& outputs;
  const Execution& execution;
  // These are means, over the hidden units and over those of the holes.
  Eigen::ArrayXd hidden = Eigen::ArrayXd::Zero(outputs.hidden_means.cols);
  Eigen::ArrayXd visible = Eigen::ArrayXd::Zero(holes.units.size());

  void Sum() {
    const Rbm& rbm = holes.rbm;
    const std::vector<Group>& variables = holes.variables;
    // Each state only adds the weight rows of the units that it turns on.
    std::vector<double> weights(static_cast<size_t>(CountStates(variables)));
    Matrix field(1, rbm.hidden.size());
    const auto move_to = [&](size_t state) {
      double own_field = 0;
      AsArray(field.row(0)) = AsArray(rbm.hidden.bias);
      ForEachUnitOn(variables, state, [&](size_t unit) {
        AsArray(field.row(0)) += AsArray(rbm.weights.row(unit));
        own_field += std::isnan(holes.known[unit]) ? rbm.visible.bias[unit] : -INFINITY;
      });
      return own_field;
    };
    for (size_t state = 0; state < weights.size(); ++state) {
      weights[state] = move_to(state);
      weights[state] += rbm.hidden.LogNormalizer(field.row(0));
    }
    const double log_sum = Normalize(weights);

    constexpr double kNegligibleChance = 1e-9;
    Matrix means(1, rbm.hidden.size());
    for (size_t state = 0; state < weights.size(); ++state) {
      if (weights[state] < kNegligibleChance) continue;
      ForEachUnitOn(variables, state, [&](size_t unit) { visible[unit] += weights[state]; });
      if (outputs.hidden_means.empty()) continue;
      move_to(state);
      rbm.hidden.Activate(field.view(), {.means = means.view()});
      hidden += weights[state] * AsArray(means.row(0)).cast<double>();
    }
    Matrix draw(1, rbm.visible.size());
    ForEachUnitOn(variables, Pick(weights, key.Uniform()), [&](size_t unit) { draw(0, unit) = 1; });
    Finish(-log_sum, draw.view());
  }

  void Estimate(const Mixture& clusters) {
    const ChainLengths lengths(holes);
    const TemperedRbm path(holes.rbm, holes.base);
    ClampedChains chains(path, {holes.known.data(), kChains, holes.known.size(), 0}, {key},
                         execution.OnOneThread());
    std::vector<double> weights =
        clusters.empty() ? chains.Anneal(lengths.annealing)
                         : chains.Anneal(MixturePath(holes.rbm, clusters), lengths.annealing);
    const double log_mean = Normalize(weights) - std::log(kChains);
    // The chains go on in the modes that have the weight. The first is a fair draw by itself.
    std::vector<size_t> parents(kChains);
    for (size_t c = 0; c < kChains; ++c)
      parents[c] = Pick(weights, std::fmod(key.Uniform() + 1.0 * c / kChains, 1));
    chains.Resample(parents);

    Matrix hidden_means(kChains, outputs.hidden_means.cols);
    Matrix visible_means(kChains, outputs.expectations.empty() ? 0 : holes.units.size());
    const auto add = [&](const Matrix& means, Eigen::ArrayXd& sums) {
      for (size_t c = 0; c < kChains && means.cols() != 0; ++c)
        sums += AsArray(means.row(c)).cast<double>() * (1.0 / (kChains * lengths.averaged));
    };
    const auto wanted = [](Matrix& means) {
      return means.cols() == 0 ? MatrixView() : means.view();
    };
    const bool averages = !outputs.hidden_means.empty() || !outputs.expectations.empty();
    for (size_t step = 0; step < (averages ? lengths.averaged : 2); ++step) {
      chains.Step(wanted(hidden_means), wanted(visible_means));
      add(hidden_means, hidden);
      add(visible_means, visible);
    }
    Finish(-log_mean, chains.visible().Slice(0, 1));
  }

  void Finish(double free_energy, RowsView draw) const {
    if (!outputs.hidden_means.empty())
      AsArray(outputs.hidden_means.row(index)) = hidden.cast<float>();
    for (size_t i = 0; i < holes.units.size(); ++i) {
      const size_t unit = holes.units[i];
      if (!outputs.expectations.empty() && std::isnan(holes.known[i]))
        outputs.expectations.row(index)[unit] = static_cast<float>(visible[i]);
      if (!outputs.draws.empty()) outputs.draws.row(index)[unit] = draw.At(0, i);
    }
    if (!outputs.free_energies.empty())
      outputs.free_energies[index] = free_energy + holes.energy_of_others;
  }
};

}  // namespace

void Marginalize(const TemperedRbm& path, const Mixture& clusters, RowsView rows,
                 const Marginals& outputs, const Execution& execution) {
  const Rbm& rbm = path.rbm();
  // Rows with holes come out of this as NaN, and are written again below.
  if (!outputs.hidden_means.empty())
    Infer(rbm, Side::kHidden, rows, {.means = outputs.hidden_means}, execution);
  if (!outputs.expectations.empty()) CopyRows(rows, outputs.expectations);
  if (!outputs.draws.empty()) CopyRows(rows, outputs.draws);
  if (!outputs.free_energies.empty()) {
    std::ranges::copy(FreeEnergy(rbm, Side::kVisible, rows, execution),
                      outputs.free_energies.begin());
  }
  if (!HasHoles(rows)) return;

  const std::vector<Group> variables = rbm.visible.Variables();
  // It costs more than a row whose holes are summed.
  std::optional<Components> components;
  std::once_flag made;
  execution.ParallelFor(rows.rows(), rows.rows() * StepCost(rbm) * kChains, [&](size_t r) {
    execution.ThrowIfCancelled();
    const std::span<const float> known = rows.floats().row(r);
    std::vector<Group> missing;
    std::ranges::copy_if(variables, std::back_inserter(missing),
                         [&](const Group& variable) { return variable.HasHole(known); });
    if (missing.empty()) return;
    const Holes holes(rbm, path.base(), known, missing);
    Row row{holes, r, KeyOfRow(outputs.key, outputs.first_row + r), outputs, execution};
    if (CountStates(missing) <= MostSummedStates(holes)) return row.Sum();
    if (clusters.empty()) return row.Estimate(clusters);
    std::call_once(made, [&] { components.emplace(rbm.visible, clusters); });
    row.Estimate(holes.Given(clusters, components.value()));
  });
}

States Binarize(const Layer& layer, RowsView rows, std::optional<RandomKey> key, size_t first_row) {
  States drawn(rows.rows(), rows.cols(), layer.discrete() && !HasHoles(rows));
  for (size_t r = 0; r < rows.rows(); ++r) {
    layer.DrawProbabilities(rows.Slice(r, 1), KeyOfRow(key, first_row + r).With(Purpose::kBinarize),
                            drawn.view().Slice(r, 1));
  }
  return drawn;
}

bool HasProbabilities(const Layer& layer, RowsView rows) {
  if (rows.packed()) return false;
  for (const Group& group : layer.AllGroups()) {
    for (size_t r = 0; r < rows.rows() && group.discrete(); ++r) {
      const std::span<const float> values = rows.floats().row(r).subspan(group.first, group.size);
      if (std::ranges::any_of(values, [](float value) { return value > 0 && value < 1; }))
        return true;
    }
  }
  return false;
}

}  // namespace rbm
