#pragma once

#include "core/train/optimizer/negative_phase.h"
#include "core/train/optimizer/parameters.h"

namespace rbm {

// Estimates the gradient of an RBM's log-likelihood on a minibatch: the statistics of the data,
// less those of samples from Markov chains. It holds only scratch memory and the base of tempering.
class LikelihoodGradient {
 public:
  // `base` has the independent units that tempering starts from.
  explicit LikelihoodGradient(Layer base) : base_(std::move(base)) {}

  // Advances the chains, and fills in the gradient of `rbm`. `hidden_means` replace the RBM's own
  // for the batch, unless they are empty.
  void Compute(const Settings& settings, size_t step, RowsView batch, ConstMatrixView hidden_means,
               Trainable<Rbm>& rbm, NegativePhase& chains, const Execution& execution);

  // With its holes filled.
  RowsView last_batch() const { return visible_.view().Slice(0, batch_rows_); }

 private:
  Layer base_;
  // The batch, and then the samples.
  States visible_;
  Matrix hidden_;
  size_t batch_rows_ = 0;
};

}  // namespace rbm
