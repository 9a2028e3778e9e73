#include "core/kinds/bm/bm_machine.h"

#include "core/evaluate/exact.h"
#include "core/kernels/product.h"

namespace rbm {
namespace {

class SiteSampler : public ChainSampler {
 public:
  SiteSampler(const Sites& sites, const SampleOptions& options, const Execution& execution)
      : ChainSampler(options, sites.SweepCost(), execution), sites_(sites) {
    if (options.temperatures > 1)
      Reject("parallel tempering needs layers; a bm's chains are annealed instead");
  }

 private:
  void SampleBlock(ChainStreams streams, RowsView start, StatesView states,
                   MatrixView means) const override {
    constexpr size_t kStepsToSettle = 20;
    const Matrix given = ToMatrix(start);
    const size_t units = states.cols();
    execution().ParallelFor(
        states.rows(), states.rows() * options().steps * sites_.SweepCost(), [&](size_t r) {
          SiteChain chain(sites_, start.empty() ? std::span<const float>() : given.row(r),
                          streams.key.With(streams.first_chain + r));
          const size_t cooling = start.empty() ? options().steps / 2 : kStepsToSettle;
          for (size_t step = 1; step <= cooling; ++step) {
            execution().ThrowIfCancelled();
            chain.Sweep(static_cast<float>(step) / cooling);
          }
          chain.Release();
          for (size_t step = start.empty() ? cooling + 1 : 1; step < options().steps; ++step) {
            execution().ThrowIfCancelled();
            if (!chain.SweepAt(options().temperature) && options().temperature == 0) break;
          }
          std::vector<float> chances(chain.state().size());
          chain.SweepAt(options().temperature, chances);
          CopyRows(ConstMatrixView{chain.state().data(), 1, units, 0}, states.Slice(r, 1));
          if (!means.empty()) std::copy_n(chances.begin(), units, means.row(r).begin());
        });
  }

  const Sites& sites_;
};

}  // namespace

Matrix BmMachine::Means(RowsView rows, const Execution& execution) const {
  Matrix means(rows.rows(), sites_.units.size());
  Marginalize(sites_, rows, {.expectations = means.view()}, execution);
  return means;
}

void BmMachine::Features(size_t /*layer*/, RowsView rows, const Outputs& outputs,
                         const Execution& execution) const {
  const bool draws = !outputs.states.empty();
  Matrix all = draws ? Matrix(rows.rows(), sites_.units.size()) : Means(rows, execution);
  if (draws) {
    Marginalize(sites_, rows,
                {.draws = all.view(), .key = outputs.key, .first_row = outputs.first_row},
                execution);
  }
  CopyRows(all.view().Columns(rows.cols(), bm_.hidden.size()),
           draws ? outputs.states : StatesView(outputs.means));
}

void BmMachine::Decode(size_t /*layer*/, RowsView hidden, MatrixView means,
                       const Execution& execution) const {
  const Matrix given = AmongHoles(hidden, means.cols, sites_.units.size());
  CopyRows(Means(given.view(), execution).view().Columns(0, means.cols), means);
}

void BmMachine::Reconstruct(RowsView rows, MatrixView means, const Execution& execution) const {
  Matrix fields(rows.rows(), sites_.units.size());
  MultiplyAndActivate(Means(rows, execution).view(), bm_.couplings, sites_.units.bias,
                      {.fields = fields.view()}, execution);
  bm_.visible.Activate(fields.view().Columns(0, means.cols), {.means = means});
}

std::vector<NamedTensor> BmMachine::Tensors() const {
  std::vector<NamedTensor> tensors = TensorsOf(bm_.visible);
  tensors.insert(tensors.end(),
                 {{"couplings", &bm_.couplings}, {"hidden_bias", nullptr, bm_.hidden.bias}});
  return tensors;
}

std::vector<double> BmMachine::FreeEnergies(RowsView rows, std::optional<RandomKey> key,
                                            size_t first_row, const Execution& execution) const {
  std::vector<double> energies(rows.rows());
  Marginalize(sites_, rows, {.free_energies = energies, .key = key, .first_row = first_row},
              execution);
  return energies;
}

bool BmMachine::gives_bounds() const {
  return CountStates(bm_.hidden.Variables()) > kMostSiteStates;
}

bool BmMachine::CanEnumerate() const {
  return CountStates(sites_.variables) <= kMaxEnumeratedStates;
}

LogPartition BmMachine::AnnealFromMeans(RowsView rows, std::span<const float> means, RandomKey key,
                                        const Execution& execution) const {
  const Sites sites(sites_.units, bm_.couplings, means);
  const auto run = [&](auto... arguments) { return TwoWayAis(sites, arguments..., execution); };
  return EstimatePartition(run, sites.SweepCost(), rows, key);
}

std::unique_ptr<ChainSampler> BmMachine::MakeSampler(const SampleOptions& options,
                                                     const Execution& execution) const {
  return std::make_unique<SiteSampler>(sites_, options, execution);
}

}  // namespace rbm
