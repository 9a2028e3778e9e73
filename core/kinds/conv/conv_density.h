#pragma once

#include "core/kinds/conv/conv_rbm.h"
#include "core/kinds/machine.h"

namespace rbm {

// The distribution of one convolutional RBM over its visible units. Borrows the RBM.
class ConvDensity : public Density {
 public:
  // `base_means` are those of the training rows, or empty.
  ConvDensity(const ConvRbm& rbm, std::span<const float> base_means);

  // The independent units that annealing starts from.
  const Layer& base() const { return base_; }

  std::vector<double> FreeEnergies(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                                   const Execution& execution) const override;
  bool gives_bounds() const override { return false; }
  size_t most_ranked_rows() const override { return 2000; }
  bool CanEnumerate() const override;
  double ExactLogPartition(const Execution& execution) const override;
  LogPartition Anneal(RowsView rows, std::span<const float> means, RandomKey key,
                      const Execution& execution) const override;
  LogPartitionBound Bound(RowsView rows, const Execution& execution) const override;
  LogPartition AnnealFrom(const LogPartitionBound& mode, RandomKey key,
                          const Execution& execution) const override;
  std::unique_ptr<ChainSampler> MakeSampler(const SampleOptions& options,
                                            const Execution& execution) const override;

 private:
  LogPartition AnnealFromBase(const Layer& base, RowsView rows, RandomKey key,
                              const Execution& execution) const;

  const ConvRbm& rbm_;
  bool knows_means_;
  Layer base_;
};

}  // namespace rbm
