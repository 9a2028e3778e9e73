#pragma once

#include "core/kinds/kind.h"
#include "core/kinds/ratings/choices.h"
#include "core/kinds/ratings/tastes.h"

namespace rbm {

const Kind& RatingsKind();

struct Recommendation {
  uint32_t item;
  float score;
};

// A model of people who each have a few of many items. It has a visible unit for each item, and its
// hidden units are those of its choices and then those of its tastes.
//
// A history is a sparse row: a person's items, each with a rating or NaN. In a dense row, an item
// that the person does not have is a hole, or 0 if the model has no ratings.
class RatingsMachine : public Machine {
 public:
  // `tastes` is unset for implicit feedback. `keenness` says how much a predicted rating counts in
  // a recommendation's score.
  RatingsMachine(Choices choices, std::optional<Tastes> tastes, float keenness);

  const std::optional<Tastes>& tastes() const { return tastes_; }
  // For training, which tries several before the machine is shared.
  void Tune(std::vector<float> strengths, float keenness);

  void Embed(const SparseView& histories, MatrixView features, const Execution& execution) const;
  // For each person, at most `count` items that they do not have, best first.
  std::vector<std::vector<Recommendation>> Recommend(const SparseView& histories, size_t count,
                                                     const Execution& execution) const;
  // Throws if it has none.
  const Tastes& RequireTastes() const;

  const Kind& kind() const override { return RatingsKind(); }
  const Layer& visible() const override { return visible_; }
  std::vector<const Layer*> hidden_layers() const override { return {&hidden_}; }
  void Features(size_t layer, RowsView rows, const Outputs& outputs,
                const Execution& execution) const override;
  void Decode(size_t layer, RowsView hidden, MatrixView means,
              const Execution& execution) const override;
  void Complete(RowsView rows, const Marginals& outputs, const Execution& execution) const override;
  std::vector<NamedTensor> Tensors() const override;
  Matrix Filters() const override;

 private:
  std::vector<Recommendation> BestOf(std::span<const float> features, std::span<float> affinities,
                                     std::span<const uint32_t> had, size_t count) const;

  Choices choices_;
  std::optional<Tastes> tastes_;
  // The tastes' single numbers, as a model file has them. The last is the keenness.
  std::vector<float> constants_;
  Layer visible_;
  Layer hidden_;
};

// Null if the machine is of another kind.
const RatingsMachine* AsRatings(const Machine& machine);

}  // namespace rbm
