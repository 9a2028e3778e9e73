#pragma once

// Which items people have, whatever they think of them. This is the signal that ranks items.
//
// It is an RBM with Gaussian units on both sides, whose rows are 1 for the items that a person has.
// Its likeliest weights under a penalty are the rows' principal directions, each shrunk by its own
// factor, so it needs no sampling and no learning rate.

#include "core/base/execution.h"
#include "core/base/random.h"
#include "core/base/sparse_rows.h"

namespace rbm {

struct Choices {
  size_t units() const { return strengths.size(); }

  // Sets `down` from the others.
  void Prepare();
  // The hidden units' means. The histories' values do not count.
  void Features(const SparseView& histories, MatrixView features, const Execution& execution) const;
  // [person, item]: about how likely a person with these features is to have each item.
  void Affinities(ConstMatrixView features, MatrixView affinities,
                  const Execution& execution) const;

  // [item, unit]: a direction's entry for the item, times the item's scale.
  Matrix weights;
  // For each unit, the factor by which its direction is shrunk.
  std::vector<float> strengths;
  // For each item: what its 1 counts for, which is less for popular ones, and the share of the
  // people who have it.
  std::vector<float> scales;
  std::vector<float> shares;
  // [unit, item]: the way back, without the scales.
  Matrix down{};
};

// Finds the principal directions by subspace iteration, in time that follows the entries.
class ChoiceTrainer {
 public:
  ChoiceTrainer(size_t items, size_t units, RandomKey key);

  // The histories may differ from call to call. They are borrowed until the next.
  void Use(const SparseView& histories);
  void Pass(const Execution& execution);

  // With a penalty that halves the direction of this rank, from 0.
  Choices Result(size_t halved_rank) const;
  std::vector<float> Strengths(size_t halved_rank) const;

 private:
  size_t units_;
  SparseView by_person_;
  SparseRows by_item_;
  std::vector<float> scales_;
  // [item, direction], strongest first. A few more than the units make those settle sooner.
  Matrix directions_;
  std::vector<float> variances_;
};

}  // namespace rbm
