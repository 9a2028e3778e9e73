#include "tests/support/reference.h"

#include <cmath>
#include <numeric>

namespace rbm::test {

Rbm RandomRbm(size_t visible, size_t hidden, double spread, uint64_t seed) {
  return RandomRbm(UniformLayer(UnitType::kBinary, visible),
                   UniformLayer(UnitType::kBinary, hidden), spread, seed);
}

Rbm RandomRbm(Layer visible, Layer hidden, double spread, uint64_t seed) {
  auto draw = [&, next = 0]() mutable {
    return static_cast<float>(spread * RandomKey(seed).With(next++).Normal());
  };
  Matrix weights(visible.size(), hidden.size());
  for (size_t i = 0; i < visible.size(); ++i) std::ranges::generate(weights.row(i), std::ref(draw));
  std::ranges::generate(visible.bias, std::ref(draw));
  std::ranges::generate(hidden.bias, std::ref(draw));
  for (size_t i = 0; i < visible.precision.size(); ++i)
    visible.precision[i] *= static_cast<float>(0.5 + 2 * RandomKey(i).Uniform());
  return {std::move(weights), std::move(visible), std::move(hidden)};
}

BitMatrix RandomBits(size_t rows, size_t cols, double density, uint64_t seed) {
  BitMatrix bits(rows, cols);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = 0; c < cols; ++c) {
      if (RandomKey(seed).With(r).With(c).Uniform() < density) bits.view().Set(r, c);
    }
  }
  return bits;
}

Matrix RandomFloats(size_t rows, size_t cols, uint64_t seed) {
  Matrix floats(rows, cols);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = 0; c < cols; ++c)
      floats(r, c) = static_cast<float>(RandomKey(seed).With(r).With(c).Uniform());
  }
  return floats;
}

BitMatrix NoisyPatterns(size_t rows, size_t cols, uint64_t seed) {
  const BitMatrix patterns = RandomBits(4, cols, 0.5, 99);
  BitMatrix bits = RandomBits(rows, cols, 0.05, seed);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t w = 0; w < WordsFor(cols); ++w)
      bits.view().row(r)[w] ^= patterns.view().row(r % 4)[w];
  }
  return bits;
}

BitMatrix AllStates(size_t units) {
  BitMatrix states(size_t{1} << units, units);
  std::iota(states.view().data, states.view().data + states.rows(), 0);
  return states;
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double Field(const Matrix& weights, std::span<const float> bias, RowsView rows, size_t row,
             size_t output) {
  double sum = bias[output];
  for (size_t i = 0; i < weights.rows(); ++i) sum += double{rows.At(row, i)} * weights(i, output);
  return sum;
}

Joint::Joint(const Rbm& rbm)
    : rbm_(rbm),
      visible_(size_t{1} << rbm.visible.size()),
      hidden_(size_t{1} << rbm.hidden.size()) {
  double total = 0;
  for (size_t v = 0; v < visible_.size(); ++v) {
    for (size_t h = 0; h < hidden_.size(); ++h) {
      const double weight = std::exp(-Energy(v, h));
      total += weight;
      visible_[v] += weight;
      hidden_[h] += weight;
    }
  }
  log_partition_ = std::log(total);
  for (double& probability : visible_) probability /= total;
  for (double& probability : hidden_) probability /= total;
}

double Joint::Energy(size_t visible, size_t hidden) const {
  const auto on = [](size_t state, size_t unit) {
    return static_cast<double>((state >> unit) & 1);
  };
  double energy = 0;
  for (size_t j = 0; j < rbm_.hidden.size(); ++j) energy -= rbm_.hidden.bias[j] * on(hidden, j);
  for (size_t i = 0; i < rbm_.visible.size(); ++i) {
    energy -= rbm_.visible.bias[i] * on(visible, i);
    for (size_t j = 0; j < rbm_.hidden.size(); ++j)
      energy -= on(visible, i) * rbm_.weights(i, j) * on(hidden, j);
  }
  return energy;
}

double Joint::Probability(size_t visible, size_t hidden) const {
  return std::exp(-Energy(visible, hidden) - log_partition_);
}

double Joint::MeanLogLikelihood(ConstBitsView rows) const {
  double sum = 0;
  for (size_t r = 0; r < rows.rows; ++r) sum += std::log(visible_[rows.row(r)[0]]);
  return sum / rows.rows;
}

BitMatrix Joint::Draw(size_t count, uint64_t seed) const {
  std::vector<double> cumulative(visible_.size());
  std::partial_sum(visible_.begin(), visible_.end(), cumulative.begin());
  BitMatrix rows(count, rbm_.visible.size());
  for (size_t r = 0; r < count; ++r) {
    const double uniform = RandomKey(seed).With(r).Uniform();
    rows.view().row(r)[0] =
        std::upper_bound(cumulative.begin(), cumulative.end() - 1, uniform) - cumulative.begin();
  }
  return rows;
}

double Joint::Misfit(ConstBitsView rows) const {
  // The statistic needs some draws expected in each cell, so the rare states share the last.
  std::vector<double> expected(visible_.size() + 1);
  std::vector<double> seen(expected.size());
  const auto cell = [&](size_t state) {
    return visible_[state] * rows.rows < 10 ? visible_.size() : state;
  };
  for (size_t state = 0; state < visible_.size(); ++state)
    expected[cell(state)] += visible_[state] * rows.rows;
  for (size_t r = 0; r < rows.rows; ++r) seen[cell(rows.row(r)[0])] += 1;
  double statistic = 0;
  double freedom = -1;
  for (size_t c = 0; c < expected.size(); ++c) {
    if (expected[c] == 0) continue;
    statistic += (seen[c] - expected[c]) * (seen[c] - expected[c]) / std::max(expected[c], 1.0);
    freedom += 1;
  }
  return (statistic - freedom) / std::sqrt(2 * freedom);
}

}  // namespace rbm::test
