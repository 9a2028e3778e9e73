#pragma once

// What people think of the items that they have. This is the signal that predicts ratings.
//
// It is an RBM with Gaussian units on both sides, which is the same as factor analysis. So the
// items that a person has not rated are summed out exactly, and cost nothing. Its first hidden unit
// has the weight 1 for every item, and is the person's bias. Most items have few ratings, so each
// weight has a variance too, and is learned by variational Bayes, which leaves nothing to tune.

#include "core/base/execution.h"
#include "core/base/random.h"
#include "core/base/sparse_rows.h"

namespace rbm {

// A row costs the cube of the units.
inline constexpr size_t kMaxTasteUnits = 64;

// What is believed of each person, or of each item. A row has the bias and then the factors.
struct Beliefs {
  Matrix means;
  Matrix variances;
};

struct RatingScale {
  float low = 0;
  float high = 0;
  float mean = 0;
  float deviation = 1;

  float Standardized(float rating) const { return (rating - mean) / deviation; }
  float Rating(float standardized) const {
    return std::clamp(mean + deviation * standardized, low, high);
  }
};

// All but the scale are in standardized ratings.
struct Tastes {
  size_t units() const { return precisions.size(); }

  // The hidden units' means. A rating that is NaN does not count.
  void Features(const SparseView& histories, MatrixView features, const Execution& execution) const;
  // An item past the last is one that nobody has rated.
  float Standardized(std::span<const float> features, size_t item) const;
  float Predict(std::span<const float> features, size_t item) const {
    return scale.Rating(Standardized(features, item));
  }

  RatingScale scale;
  Beliefs items;
  // Of each hidden unit, before any rating is known.
  std::vector<float> precisions;
  // The variance of a rating, given the hidden units.
  float noise = 1;
  float bias_of_new_items = 0;
};

// Infers the people and the items in turn. A pass takes time in proportion to the ratings.
class TasteTrainer {
 public:
  TasteTrainer(const RatingScale& scale, size_t items, size_t units, RandomKey key);

  // The histories may differ from call to call. They are borrowed until the next.
  void Use(const SparseView& histories);
  // Returns the mean squared error of the ratings, in their own units.
  double Pass(const Execution& execution);

  const Tastes& tastes() const { return tastes_; }
  // As the latest pass has found them.
  std::span<const float> FeaturesOf(size_t person) const { return people_.means.row(person); }

 private:
  void UpdatePriors();
  double UpdateNoise();

  Tastes tastes_;
  SparseView by_person_;
  SparseRows by_item_;
  Beliefs people_;
  // The priors of the items' rows. Those that many people have are liked better, so the mean of an
  // item's bias is a line in the logarithm of its count.
  std::vector<float> item_precisions_;
  std::vector<float> expected_biases_;
};

}  // namespace rbm
