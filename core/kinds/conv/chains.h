#pragma once

#include "core/evaluate/ais.h"
#include "core/kinds/conv/conv_rbm.h"

namespace rbm {

// Block Gibbs chains in a convolutional RBM, or on the path to it from independent units. On that
// path beta scales the filters, and blends the visible units' own energy with the base's. The
// hidden biases stay whole, so the hidden units are sparse all the way. Borrows the RBM and the
// base.
class ConvChains {
 public:
  // The chains start at these rows. Their holes start as draws from the base, and if there are any,
  // the known values stay as they are.
  ConvChains(const ConvRbm& rbm, const Layer& base, RowsView start, ChainStreams streams,
             Execution execution);
  // As many as have no known values.
  static ConvChains FromBase(const ConvRbm& rbm, const Layer& base, size_t chains,
                             ChainStreams streams, const Execution& execution);

  ConstMatrixView visible() const { return visible_.view(); }

  // Each chain's log Z at beta 0, over the states that have its known values.
  std::vector<double> BaseLogWeights() const;
  // An AisMove. The weights may be empty.
  void Move(float from, float to, std::span<double> log_weights, MatrixView means = {});
  // Steps in the RBM itself. `means` gets those of the visible units at the last.
  void Run(size_t steps, MatrixView means = {});
  // From the base to the RBM. Returns each chain's estimate of log Z, given its known values.
  std::vector<double> Anneal(size_t steps);

 private:
  // Takes the free values of these chains from their draws.
  void Merge(size_t first, size_t count);

  const ConvRbm& rbm_;
  const Layer& base_;
  ChainStreams streams_;
  Execution execution_;
  Matrix visible_;
  // These three have no rows unless the start had holes.
  Matrix known_;
  Matrix drawn_;
  BitMatrix barred_;
  size_t step_ = 0;
};

// As for an RBM.
std::array<AisRun, 2> TwoWayAis(const ConvRbm& rbm, const Layer& base, RowsView start, size_t steps,
                                const Schedule& schedule, RandomKey key,
                                const Execution& execution);

}  // namespace rbm
