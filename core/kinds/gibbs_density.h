#pragma once

#include "core/kinds/machine.h"

namespace rbm {

// A density whose log Z and samples come from block Gibbs chains in one RBM. A kind says which RBM
// that is, and gets the rest.
class GibbsDensity : public Density {
 public:
  double ExactLogPartition(const Execution& execution) const override;
  LogPartition Anneal(RowsView rows, std::span<const float> means, RandomKey key,
                      const Execution& execution) const override;
  LogPartitionBound Bound(RowsView rows, const Execution& execution) const override;
  LogPartition AnnealFrom(const LogPartitionBound& mode, RandomKey key,
                          const Execution& execution) const override;
  std::unique_ptr<ChainSampler> MakeSampler(const SampleOptions& options,
                                            const Execution& execution) const override {
    return MakeBlockGibbsSampler(Undirected({}), options, execution);
  }

 protected:
  // It may borrow the machine. `means` are as for Anneal(), or empty.
  virtual UndirectedPart Undirected(std::span<const float> means) const = 0;
  static std::shared_ptr<const Rbm> Borrowed(const Rbm& rbm) {
    return {std::shared_ptr<void>(), &rbm};
  }
};

}  // namespace rbm
