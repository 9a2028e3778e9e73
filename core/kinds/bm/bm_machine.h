#pragma once

#include "core/kinds/bm/bm.h"
#include "core/kinds/bm/site_sums.h"
#include "core/kinds/machine.h"

namespace rbm {

// The unrestricted Boltzmann machine, in which every unit is coupled to every other. Hidden units
// and holes are summed out exactly where their states are few, and by single-site chains otherwise.
class BmMachine : public Machine, public Density {
 public:
  BmMachine(Bm bm, std::vector<float> base_means)
      : Machine(std::move(base_means)),
        bm_(std::move(bm)),
        sites_(bm_.Units(), bm_.couplings, Machine::base_means()) {}
  BmMachine(const BmMachine&) = delete;
  BmMachine& operator=(const BmMachine&) = delete;

  const Bm& bm() const { return bm_; }

  const Kind& kind() const override;
  const Layer& visible() const override { return bm_.visible; }
  std::vector<const Layer*> hidden_layers() const override {
    return std::vector<const Layer*>(bm_.hidden.size() == 0 ? 0 : 1, &bm_.hidden);
  }
  void Features(size_t layer, RowsView rows, const Outputs& outputs,
                const Execution& execution) const override;
  void Decode(size_t layer, RowsView hidden, MatrixView means,
              const Execution& execution) const override;
  // Each visible unit's mean, given the means of all the others.
  void Reconstruct(RowsView rows, MatrixView means, const Execution& execution) const override;
  void Complete(RowsView rows, const Marginals& outputs,
                const Execution& execution) const override {
    CompleteAmongHoles(rows, sites_.units.size(), outputs, execution,
                       [&](const auto&... wide) { Marginalize(sites_, wide...); });
  }
  const Density* density() const override { return this; }
  std::vector<NamedTensor> Tensors() const override;
  // Every unit has a row.
  Matrix Filters() const override {
    return Matrix(bm_.couplings.view().Columns(0, bm_.visible.size()));
  }

  std::vector<double> FreeEnergies(RowsView rows, std::optional<RandomKey> key, size_t first_row,
                                   const Execution& execution) const override;
  bool gives_bounds() const override;
  bool CanEnumerate() const override;
  double ExactLogPartition(const Execution& execution) const override {
    return rbm::ExactLogPartition(sites_, execution);
  }
  LogPartition Anneal(RowsView rows, std::span<const float> means, RandomKey key,
                      const Execution& execution) const override {
    return AnnealFromMeans(rows, base_means().empty() ? means : base_means(), key, execution);
  }
  LogPartitionBound Bound(RowsView rows, const Execution& execution) const override {
    return MeanFieldBound(sites_, rows, execution);
  }
  LogPartition AnnealFrom(const LogPartitionBound& mode, RandomKey key,
                          const Execution& execution) const override {
    const ModeStart start(bm_.visible, mode, key);
    return AnnealFromMeans(start.states.view(), start.means, key, execution);
  }
  std::unique_ptr<ChainSampler> MakeSampler(const SampleOptions& options,
                                            const Execution& execution) const override;

 private:
  // Of all units.
  Matrix Means(RowsView rows, const Execution& execution) const;
  LogPartition AnnealFromMeans(RowsView rows, std::span<const float> means, RandomKey key,
                               const Execution& execution) const;

  Bm bm_;
  Sites sites_;
};

}  // namespace rbm
