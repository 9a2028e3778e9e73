#pragma once

#include "core/sample/mixture_path.h"
#include "core/sample/tempered.h"

namespace rbm {

// Gibbs chains over the missing values of rows, whose known values stay as they are.
class ClampedChains {
 public:
  // One chain for each row of `known`, where NaN is missing. The missing values start as draws from
  // the base. Borrows `path` and `known`.
  ClampedChains(const TemperedRbm& path, ConstMatrixView known, ChainStreams streams,
                const Execution& execution = {});

  RowsView visible() const { return visible_.view(); }

  // Cools the chains from the base to the RBM. Returns each chain's estimate of minus the row's
  // free energy with the missing values summed out; the mean of their exponentials is unbiased.
  std::vector<double> Anneal(size_t steps);
  // The same from the clusters that the known values point to, which must be those of every chain.
  std::vector<double> Anneal(const MixturePath& clusters, size_t steps);

  // Redraws the missing values from hidden states that see `means` in their place. Unlike draws
  // from the base, these cannot pull a chain into a mode that the known values are against.
  void StartAt(std::span<const float> means);

  // One step in the RBM itself. The means of either layer may be left empty.
  void Step(MatrixView hidden_means = {}, MatrixView visible_means = {});

  // Chain r goes on from where chain `parents[r]` stands. Both must have the same known values.
  void Resample(std::span<const size_t> parents);

 private:
  void Move(RowsView from, std::span<const float> betas, MatrixView fields, MatrixView hidden_means,
            MatrixView visible_means);
  // Takes the missing values from `drawn_`.
  void Merge();

  const TemperedRbm& path_;
  ConstMatrixView known_;
  ChainStreams streams_;
  Execution execution_;
  States visible_;
  States drawn_;
  States hidden_;
  BitMatrix holes_;
  BitMatrix barred_;
  size_t step_ = 0;
};

// Fills the rows' holes with draws from a short chain each, which starts from the units' `means`.
void DrawHoles(const TemperedRbm& path, std::span<const float> means, MatrixView rows, size_t steps,
               RandomKey key, const Execution& execution);

// The same, with tempering's base at those means.
void DrawHoles(const Rbm& rbm, std::span<const float> means, MatrixView rows, size_t steps,
               RandomKey key, const Execution& execution);

}  // namespace rbm
