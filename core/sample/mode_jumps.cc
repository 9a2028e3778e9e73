#include "core/sample/mode_jumps.h"

#include "core/kernels/log_sum_exp.h"
#include "core/sample/mixture.h"

namespace rbm {
namespace {

// The logarithm of each state's chance in the model over that as a proposal, but for a constant.
std::vector<double> LogWeights(const Rbm& rbm, const Components& proposal, RowsView hidden,
                               const Execution& execution) {
  std::vector<double> weights = FreeEnergy(rbm, Side::kHidden, hidden, execution);
  const Matrix scores = proposal.Scores(hidden, execution);
  for (size_t r = 0; r < weights.size(); ++r)
    weights[r] = proposal.layer().Energy(hidden, r) - weights[r] - LogSumOfExps(scores.row(r));
  return weights;
}

}  // namespace

double OfferJumps(const Rbm& rbm, RowsView rows, StatesView hidden, RandomKey key,
                  const Execution& execution) {
  Matrix fields(rows.rows(), rbm.hidden.size());
  Infer(rbm, Side::kHidden, rows, {.fields = fields.view()}, execution);
  const Components proposal(rbm.hidden, std::move(fields));
  const size_t chains = hidden.rows();
  std::vector<uint32_t> chosen(chains);
  for (size_t r = 0; r < chains; ++r)
    chosen[r] = key.With(Purpose::kShuffle).With(r).bits() % rows.rows();
  // The offers, and then the chains' own states.
  States both = rbm.hidden.MakeStates(2 * chains);
  proposal.Draw(chosen, {.states = both.view().Slice(0, chains), .key = key});
  CopyRows(hidden, both.view().Slice(chains, chains));

  const std::vector<double> weights = LogWeights(rbm, proposal, both.view(), execution);
  double expected = 0;
  for (size_t r = 0; r < chains; ++r) {
    const double chance = std::exp(std::min(0.0, weights[r] - weights[chains + r]));
    expected += chance / chains;
    if (key.With(Purpose::kSwap).With(r).Uniform() < chance)
      CopyRows(both.view().Slice(r, 1), hidden.Slice(r, 1));
  }
  return expected;
}

}  // namespace rbm
