#pragma once

#include "core/kinds/ratings/ratings_machine.h"

namespace rbm {

// These are means over people.
struct RankingScores {
  // The share of the ten best recommendations that the person turns out to like.
  double precision = 0;
  // The normalized discounted gain of a longer list, which is less noisy.
  double gain = 0;
};

// Some of the people who like a held-out item, which is one that they rated above the mean, or any
// in a model without ratings. They judge recommendations that are made from their other items.
class RankingJudges {
 public:
  RankingJudges(const SparseView& histories, const SparseView& held_out,
                const RatingsMachine& machine, RandomKey key);

  size_t size() const { return histories_.rows(); }
  RankingScores Score(const RatingsMachine& machine, const Execution& execution) const;
  // Of recommending the most popular items.
  RankingScores ScoreOfPopularity(const RatingsMachine& machine, const Execution& execution) const;

 private:
  RankingScores ScoreOf(const std::vector<std::vector<Recommendation>>& lists) const;

  SparseRows histories_;
  SparseRows liked_;
};

}  // namespace rbm
