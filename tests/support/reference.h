#pragma once

// The slow truth that the core is tested against: double precision, straight from the energy.

#include <vector>

#include "core/base/random.h"
#include "core/layers/rbm.h"

namespace rbm::test {

// Parameters are normal, with this standard deviation.
Rbm RandomRbm(size_t visible, size_t hidden, double spread, uint64_t seed = 1);
// Of layers with the given types. Gaussian visible units get precisions from 0.5 to 2.5.
Rbm RandomRbm(Layer visible, Layer hidden, double spread, uint64_t seed = 1);
BitMatrix RandomBits(size_t rows, size_t cols, double density, uint64_t seed = 2);
// Uniform in [0, 1).
Matrix RandomFloats(size_t rows, size_t cols, uint64_t seed = 3);
// Each row is one of a few random patterns, with a twentieth of its bits flipped. The patterns are
// the same for every seed.
BitMatrix NoisyPatterns(size_t rows, size_t cols, uint64_t seed = 4);

// Row s spells the number s.
BitMatrix AllStates(size_t units);

double Sigmoid(double x);
// bias + row * weights, for one output.
double Field(const Matrix& weights, std::span<const float> bias, RowsView rows, size_t row,
             size_t output);

// The joint distribution of a small RBM. States are numbers whose bits are the units.
class Joint {
 public:
  explicit Joint(const Rbm& rbm);

  double Energy(size_t visible, size_t hidden) const;
  double Probability(size_t visible, size_t hidden) const;
  double log_partition() const { return log_partition_; }
  const std::vector<double>& marginal(Side side) const {
    return side == Side::kVisible ? visible_ : hidden_;
  }
  double MeanLogLikelihood(ConstBitsView rows) const;
  // Exact samples of the visible layer.
  BitMatrix Draw(size_t count, uint64_t seed) const;

  // Pearson's statistic of visible rows against the marginal, in standard deviations above what
  // exact samples give.
  double Misfit(ConstBitsView rows) const;

 private:
  Rbm rbm_;
  double log_partition_ = 0;
  std::vector<double> visible_;
  std::vector<double> hidden_;
};

}  // namespace rbm::test
