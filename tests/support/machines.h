#pragma once

// Tiny random models of every kind, and the slow truth about them.

#include "tests/support/models.h"

namespace rbm::test {

// With the given visible units, and layers of binary ones. A bm has one size, which may be 0.
Model RandomModel(std::string_view kind, const Layer& visible, const std::vector<size_t>& hidden,
                  double spread);

// Every joint state of a model with discrete units, in double precision and straight from the
// definition of its kind.
class Enumeration {
 public:
  explicit Enumeration(const Model& model);

  double log_partition() const { return log_partition_; }
  // These two are of the states that agree with `known`: values for the first units, where NaN is
  // any.
  double LogProbability(std::span<const float> known) const;
  // The visible units come first, then layer after layer.
  std::vector<double> Means(std::span<const float> known = {}) const;

  // Each state of the visible layer, once.
  const Matrix& visible_states() const { return visible_states_; }
  // The largest difference between a visible state's share of the rows and its probability.
  double LargestMisfit(RowsView rows) const;

 private:
  bool Agrees(size_t state, std::span<const float> known) const;

  Matrix states_;
  Matrix visible_states_;
  std::vector<double> probabilities_;
  double log_partition_ = 0;
};

}  // namespace rbm::test
