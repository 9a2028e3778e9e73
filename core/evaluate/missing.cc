#include "core/evaluate/missing.h"

#include <mutex>
#include <numeric>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"
#include "core/sample/clamping.h"

namespace rbm {
namespace {

constexpr size_t kChains = 16;
constexpr size_t kAnnealingSteps = 40;
constexpr size_t kAveragedSteps = 60;

// As many as cost what the chains do.
double MostSummedStates(const Rbm& rbm) {
  const double cost_of_state = 4.0 * rbm.hidden.DrawCost() + 4096;
  return std::max(1024.0,
                  kChains * (kAnnealingSteps + kAveragedSteps) * StepCost(rbm) / cost_of_state);
}

// The weighted means of the rows that are added.
class Means {
 public:
  explicit Means(size_t cols) : sums_(cols) {}

  void Add(std::span<const float> row, double weight) {
    for (size_t c = 0; c < sums_.size(); ++c) sums_[c] += weight * row[c];
  }
  void AddOne(size_t column, double weight) { sums_[column] += weight; }
  // The weights have summed to 1. Values of `known` that are not NaN are kept instead.
  void WriteTo(MatrixView out, size_t row, std::span<const float> known = {}) const {
    for (size_t c = 0; c < out.cols; ++c) {
      out.row(row)[c] =
          known.empty() || std::isnan(known[c]) ? static_cast<float>(sums_[c]) : known[c];
    }
  }

 private:
  std::vector<double> sums_;
};

// The work on one row that has holes.
struct Row {
  const TemperedRbm& path;
  std::span<const float> known;
  size_t index;
  RandomKey key;
  const Marginals& outputs;
  const Execution& execution;
  Means hidden{outputs.hidden_means.cols};
  Means visible{outputs.expectations.cols};

  void Sum(std::span<const Group> holes) {
    const Rbm& rbm = path.rbm();
    std::vector<float> empty(known.begin(), known.end());
    std::ranges::replace_if(
        empty, [](float value) { return std::isnan(value); }, 0.0F);
    const ConstMatrixView empty_row{empty.data(), 1, empty.size(), 0};
    Matrix shared(1, rbm.hidden.size());
    Infer(rbm, Side::kHidden, empty_row, {.fields = shared.view()});

    // Each state only adds the weight rows of the units that it turns on.
    std::vector<double> weights(static_cast<size_t>(CountStates(holes)),
                                -rbm.visible.Energy(empty_row, 0));
    Matrix field(1, rbm.hidden.size());
    const auto move_to = [&](size_t state) {
      double own_field = 0;
      field = shared;
      ForEachUnitOn(holes, state, [&](size_t unit) {
        AsArray(field.row(0)) += AsArray(rbm.weights.row(unit));
        own_field += std::isnan(known[unit]) ? rbm.visible.bias[unit] : -INFINITY;
      });
      return own_field;
    };
    for (size_t state = 0; state < weights.size(); ++state) {
      weights[state] += move_to(state);
      weights[state] += rbm.hidden.LogNormalizer(field.row(0));
    }
    const double log_sum = Normalize(weights);

    constexpr double kNegligibleChance = 1e-9;
    Matrix means(1, rbm.hidden.size());
    for (size_t state = 0; state < weights.size(); ++state) {
      if (!outputs.expectations.empty())
        ForEachUnitOn(holes, state, [&](size_t unit) { visible.AddOne(unit, weights[state]); });
      if (outputs.hidden_means.empty() || weights[state] < kNegligibleChance) continue;
      move_to(state);
      rbm.hidden.Activate(field.view(), {.means = means.view()});
      hidden.Add(means.row(0), weights[state]);
    }
    ForEachUnitOn(holes, Pick(weights, key.Uniform()), [&](size_t unit) { empty[unit] = 1; });
    Finish(-log_sum, empty_row);
  }

  void Estimate(const std::optional<MixturePath>& clusters) {
    ClampedChains chains(path, {known.data(), kChains, known.size(), 0}, {key},
                         execution.OnOneThread());
    std::vector<double> weights =
        clusters ? chains.Anneal(*clusters, kAnnealingSteps) : chains.Anneal(kAnnealingSteps);
    const double log_mean = Normalize(weights) - std::log(kChains);
    // The chains go on in the modes that have the weight. The first is a fair draw by itself.
    std::vector<size_t> parents(kChains);
    for (size_t c = 0; c < kChains; ++c)
      parents[c] = Pick(weights, std::fmod(key.Uniform() + 1.0 * c / kChains, 1));
    chains.Resample(parents);

    Matrix hidden_means(kChains, path.rbm().hidden.size());
    Matrix visible_means(kChains, known.size());
    const bool averages = !outputs.hidden_means.empty() || !outputs.expectations.empty();
    for (size_t step = 0; step < (averages ? kAveragedSteps : 2); ++step) {
      chains.Step(hidden_means.view(), visible_means.view());
      for (size_t c = 0; c < kChains; ++c) {
        hidden.Add(hidden_means.row(c), 1.0 / (kChains * kAveragedSteps));
        visible.Add(visible_means.row(c), 1.0 / (kChains * kAveragedSteps));
      }
    }
    Finish(-log_mean, chains.visible().Slice(0, 1));
  }

  void Finish(double free_energy, RowsView draw) const {
    hidden.WriteTo(outputs.hidden_means, index);
    visible.WriteTo(outputs.expectations, index, known);
    if (!outputs.draws.empty()) CopyRows(draw, outputs.draws.Slice(index, 1));
    if (!outputs.free_energies.empty()) outputs.free_energies[index] = free_energy;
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
  const double most_summed_states = MostSummedStates(rbm);
  // It costs more than a row whose holes are summed.
  std::optional<MixturePath> from_clusters;
  std::once_flag made;
  execution.ParallelFor(rows.rows(), rows.rows() * StepCost(rbm) * kChains, [&](size_t r) {
    execution.ThrowIfCancelled();
    Row row{path,    rows.floats().row(r),
            r,       KeyOfRow(outputs.key, outputs.first_row + r),
            outputs, execution};
    std::vector<Group> holes;
    std::ranges::copy_if(variables, std::back_inserter(holes),
                         [&](const Group& variable) { return variable.HasHole(row.known); });
    if (holes.empty()) return;
    if (CountStates(holes) <= most_summed_states) return row.Sum(holes);
    if (!clusters.empty()) std::call_once(made, [&] { from_clusters.emplace(rbm, clusters); });
    row.Estimate(from_clusters);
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
