#pragma once

#include <span>
#include <vector>

#include "core/sample/gibbs.h"

namespace rbm {

// The path of distributions from independent `base` units (beta 0) to the RBM (beta 1):
//   p_beta(v,h) is proportional to exp(-(1 - beta) E_base(v) - beta E(v,h)).
// Continuous hidden units keep their precision throughout. Borrows both arguments.
class TemperedRbm {
 public:
  TemperedRbm(const Rbm& rbm, const Layer& base) : rbm_(rbm), base_(base) {}

  const Rbm& rbm() const { return rbm_; }
  const Layer& base() const { return base_; }

  // log Z at beta 0.
  double BaseLogPartition() const;

  // Exact samples at beta 0.
  void DrawFromBase(ChainStreams streams, StatesView visible, ConstBitsView barred = {}) const;

  // log p*_to(v) - log p*_from(v), where p* is unnormalized and `field` is the row's hidden field.
  double LogRatio(RowsView visible, size_t row, std::span<const float> field, float from,
                  float to) const;

  // The two halves of a Gibbs step, with one beta a chain. `fields` may be empty.
  void DrawHidden(RowsView visible, std::span<const float> betas, Outputs draw, MatrixView fields,
                  const Execution& execution) const;
  void DrawVisible(RowsView hidden, std::span<const float> betas, Outputs draw,
                   const Execution& execution) const;

 private:
  const Rbm& rbm_;
  const Layer& base_;
};

// The independent units that tempering starts from: those with the visible `means`, or if these
// are empty, a guess at them.
Layer BaseLayer(const Rbm& rbm, std::span<const float> means);

// Starts chains at the base and cools them to the RBM in `steps` steps. They then cover its modes
// far better than chains that are dropped into it cold.
void AnnealFromBase(const TemperedRbm& path, size_t steps, ChainStreams streams, StatesView visible,
                    const Execution& execution = {});

}  // namespace rbm
