#include "core/kinds/bm/single_site.h"

#include <cmath>

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/kernels/choice.h"

namespace rbm {

Sites::Sites(Layer layer, const Matrix& matrix, std::span<const float> base_means)
    : units(std::move(layer)), couplings(matrix), variables(units.Variables()) {
  std::vector<float> means = NeutralMeans(units);
  std::ranges::copy(base_means, means.begin());
  base = LayerWithMeans(units, means);
}

SiteChain::SiteChain(const Sites& sites, std::span<const float> start, RandomKey key)
    : sites_(sites),
      key_(key),
      known_(sites.units.size(), NAN),
      state_(sites.units.size()),
      input_(sites.units.size()) {
  std::ranges::copy(start, known_.begin());
  for (const Group& variable : sites.variables) {
    if (variable.HasHole(known_)) {
      free_.push_back(variable);
      continue;
    }
    for (size_t u = variable.first; u < variable.first + variable.size; ++u) Set(u, start[u]);
  }
  Sweep(0);
}

void SiteChain::Release() {
  free_ = sites_.variables;
  std::ranges::fill(known_, NAN);
}

void SiteChain::Set(size_t unit, float value) {
  if (value == state_[unit]) return;
  AsArray(input_) += (value - state_[unit]) * AsArray(sites_.couplings.row(unit));
  state_[unit] = value;
}

void SiteChain::Sweep(float beta, std::span<float> chances) {
  Update(beta, 1 - beta, false, chances);
}

bool SiteChain::SweepAt(float temperature, std::span<float> chances) {
  return Update(temperature == 0 ? 1 : 1 / temperature, 0, temperature == 0, chances);
}

// Turns the levels' fields into their chances, and picks one.
size_t SiteChain::Choose(size_t current, bool greedy, double uniform) {
  const auto best = std::ranges::max_element(weights_);
  const float largest = *best;
  size_t chosen = weights_[current] == largest ? current : best - weights_.begin();
  float sum = 0;
  for (size_t level = 0; level < weights_.size(); ++level) {
    float& weight = weights_[level];
    sum += weight = level == chosen ? 1
                    : greedy        ? 0
                                    : std::exp(std::max(weight - largest, kLowestExponent));
  }
  for (size_t level = 0; level < weights_.size(); ++level) {
    weights_[level] /= sum;
    if (uniform >= 0 && (uniform -= weights_[level]) < 0) chosen = level;
  }
  return chosen;
}

bool SiteChain::Update(float own_share, float base_share, bool greedy, std::span<float> chances) {
  const RandomKey key = key_.With(sweeps_++);
  const auto field = [&](size_t unit) {
    return own_share * (sites_.units.bias[unit] + input_[unit]) +
           base_share * sites_.base.bias[unit];
  };
  bool changed = false;
  for (const Group& variable : free_) {
    const size_t first = variable.first;
    const double uniform = key.With(first).Uniform();
    const auto take = [&](size_t unit, bool on, float chance) {
      changed |= state_[unit] != static_cast<float>(on);
      Set(unit, static_cast<float>(on));
      if (!chances.empty()) chances[unit] += chance;
    };
    if (variable.type == UnitType::kBinary) {
      const float own = field(first);
      const float chance = !greedy    ? 1 / (1 + std::exp(std::min(-own, 60.0F)))
                           : own == 0 ? state_[first]
                                      : static_cast<float>(own > 0);
      take(first, uniform < chance, chance);
      continue;
    }
    weights_.assign(variable.levels(), 0);
    size_t current = 0;
    for (size_t level = 0; level < weights_.size(); ++level) {
      const size_t unit = variable.UnitAt(level);
      if (unit == SIZE_MAX) continue;
      weights_[level] = std::isnan(known_[unit]) ? field(unit) : kBarredField;
      if (state_[unit] != 0) current = level;
    }
    const size_t chosen = Choose(current, greedy, uniform);
    for (size_t level = 0; level < weights_.size(); ++level) {
      if (const size_t unit = variable.UnitAt(level); unit != SIZE_MAX)
        take(unit, level == chosen, weights_[level]);
    }
  }
  return changed;
}

double SiteChain::LogSlope() const {
  return (AsArray(state_) *
          (AsArray(sites_.units.bias) - AsArray(sites_.base.bias) + AsArray(input_) / 2))
      .cast<double>()
      .sum();
}

double SiteChain::Anneal(size_t steps) {
  const Layer& base = sites_.base;
  // At beta 0 the units are independent, so the free ones sum out one by one.
  double estimate = base.LogWeight(base.bias, ConstMatrixView{known_.data(), 1, base.size(), 0}, 0);
  for (size_t step = 1; step <= steps; ++step) {
    estimate += LogSlope() / steps;
    Sweep(static_cast<float>(step) / steps);
  }
  return estimate;
}

}  // namespace rbm
