#include "core/evaluate/holes.h"

#include "core/base/log_sum.h"

namespace rbm {
namespace {

std::vector<float> Picked(std::span<const float> values, std::span<const size_t> places) {
  std::vector<float> picked(values.empty() ? 0 : places.size());
  for (size_t i = 0; i < picked.size(); ++i) picked[i] = values[places[i]];
  return picked;
}

Layer PartOf(const Layer& whole, std::span<const Group> variables, std::span<const size_t> units) {
  Layer part;
  for (const Group& variable : variables) part.Append(variable.type, variable.size);
  part.bias = Picked(whole.bias, units);
  if (!part.discrete()) part.precision = Picked(whole.precision, units);
  return part;
}

}  // namespace

Holes::Holes(const Rbm& whole, const Layer& whole_base, std::span<const float> row,
             std::span<const Group> missing)
    : others(row.begin(), row.end()) {
  std::vector<float> with_zeros = others;
  for (const Group& variable : missing) {
    for (size_t unit = variable.first; unit < variable.first + variable.size; ++unit) {
      units.push_back(unit);
      others[unit] = NAN;
      with_zeros[unit] = 0;
    }
  }
  known = Picked(row, units);
  const ConstMatrixView rest{with_zeros.data(), 1, with_zeros.size(), 0};
  energy_of_others = whole.visible.Energy(rest, 0);
  Layer hidden = whole.hidden;
  Infer(whole, Side::kHidden, rest, {.fields = {hidden.bias.data(), 1, hidden.size(), 0}});
  Matrix weights(units.size(), hidden.size());
  for (size_t i = 0; i < units.size(); ++i)
    std::ranges::copy(whole.weights.row(units[i]), weights.row(i).begin());
  rbm = {std::move(weights), PartOf(whole.visible, missing, units), std::move(hidden)};
  rbm.grid = whole.grid;
  base = PartOf(whole_base, missing, units);
  variables = rbm.visible.Variables();
}

Mixture Holes::Given(const Mixture& clusters, const Components& components) const {
  Mixture given{Matrix(clusters.size(), units.size())};
  if (!rbm.visible.discrete()) given.variances = Picked(clusters.variances, units);
  std::vector<double> chances(clusters.size());
  for (size_t k = 0; k < clusters.size(); ++k) {
    std::ranges::copy(Picked(clusters.means.row(k), units), given.means.row(k).begin());
    chances[k] = std::log(clusters.shares[k]) +
                 components.LogProbability(k, ConstMatrixView{others.data(), 1, others.size(), 0});
  }
  Normalize(chances);
  // A share must have a logarithm.
  constexpr double kLeastShare = 1e-20;
  for (const double chance : chances)
    given.shares.push_back(static_cast<float>(std::max(chance, kLeastShare)));
  return given;
}

}  // namespace rbm
