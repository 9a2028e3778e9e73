#pragma once

#include "core/model/model.h"
#include "core/sample/tempered.h"

namespace rbm {

// The independent units that tempering starts from in the lowest RBM: the training data's means, or
// a guess at them.
Layer BaseLayer(const Model& model);

// Throws for an autoencoder, saying that it has no `result`.
void RequireDistribution(const Model& model, std::string_view result);

// The RBM in which a model's Gibbs chains run, and whose Z is the model's: an RBM itself, a DBN's
// top one, or a DBM's layers joined. Borrows the model.
class UndirectedPart {
 public:
  explicit UndirectedPart(const Model& model);
  UndirectedPart(const UndirectedPart&) = delete;
  UndirectedPart& operator=(const UndirectedPart&) = delete;

  const Rbm& rbm() const { return *rbm_; }
  TemperedRbm path() const { return {*rbm_, base_}; }

  // For whole rows, values of its visible layer that go with them.
  States Lift(RowsView rows, ChainStreams streams, const Execution& execution) const;

  // From states of its visible layer, and their means, to those of the rows. `own_means` and
  // `means` may both be empty.
  void Lower(RowsView own_states, ConstMatrixView own_means, ChainStreams streams,
             StatesView states, MatrixView means, const Execution& execution) const;

 private:
  const Model& model_;
  // The RBMs under it.
  Stack directed_;
  Rbm joined_;
  const Rbm* rbm_;
  Layer base_;
};

}  // namespace rbm
