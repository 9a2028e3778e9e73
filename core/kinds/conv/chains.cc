#include "core/kinds/conv/chains.h"

#include "core/base/eigen.h"

namespace rbm {

ConvChains::ConvChains(const ConvRbm& rbm, const Layer& base, RowsView start, ChainStreams streams,
                       Execution execution)
    : rbm_(rbm),
      base_(base),
      streams_(streams),
      execution_(std::move(execution)),
      visible_(ToMatrix(start)) {
  if (!HasHoles(start)) return;
  known_ = drawn_ = visible_;
  barred_ = base.Barred(known_.view());
  Outputs outputs = streams.With(Purpose::kChainStart).Draw(Side::kVisible, 0, drawn_.view());
  outputs.barred = barred_.view();
  base.Activate({base.bias.data(), start.rows(), base.size(), 0}, outputs);
  Merge(0, start.rows());
}

ConvChains ConvChains::FromBase(const ConvRbm& rbm, const Layer& base, size_t chains,
                                ChainStreams streams, const Execution& execution) {
  const std::vector<float> unknown(base.size(), NAN);
  return {rbm, base, ConstMatrixView{unknown.data(), chains, unknown.size(), 0}, streams,
          execution};
}

void ConvChains::Merge(size_t first, size_t count) {
  for (size_t r = first; r < first + count; ++r) {
    const auto known = AsArray(known_.row(r));
    AsArray(visible_.row(r)) = known.isNaN().select(AsArray(drawn_.row(r)), known);
  }
}

std::vector<double> ConvChains::BaseLogWeights() const {
  std::vector<double> weights(visible_.rows(), RowPass(rbm_).LogNormalizer(0));
  for (size_t r = 0; r < weights.size(); ++r) {
    weights[r] += known_.rows() == 0 ? base_.LogNormalizer(base_.bias)
                                     : base_.LogWeight(base_.bias, known_.view(), r);
  }
  return weights;
}

void ConvChains::Move(float from, float to, std::span<double> log_weights, MatrixView means) {
  const size_t chains = visible_.rows();
  const bool clamped = known_.rows() != 0;
  const std::vector<float> betas(to == 1 ? 0 : chains, to);
  const RandomKey hidden_key = streams_.Draw(Side::kHidden, step_, {}).key;
  Outputs down = streams_.Draw(Side::kVisible, step_++, (clamped ? drawn_ : visible_).view());
  down.means = means;
  down.betas = betas;
  down.base = &base_;
  down.barred = barred_.view();
  ForEachGroup(rbm_, chains, execution_, [&](RowPass& pass, size_t first, size_t count) {
    Matrix fields(count, visible_.cols());
    for (size_t r = first; r < first + count; ++r) {
      double log_normalizer = 0;
      pass.Take(visible(), r);
      pass.Pool({.beta = to,
                 .states = &pass.hidden(),
                 .key = hidden_key.With(streams_.first_chain + r),
                 .log_normalizer = log_weights.empty() ? nullptr : &log_normalizer});
      pass.Descend(fields.row(r - first));
      if (log_weights.empty()) continue;
      log_weights[r] +=
          log_normalizer - pass.LogNormalizer(from) +
          (double{to} - from) * (base_.Energy(visible(), r) - rbm_.visible().Energy(visible(), r));
    }
    rbm_.visible().Activate(fields.view(), down, first);
    if (clamped) Merge(first, count);
  });
}

void ConvChains::Run(size_t steps, MatrixView means) {
  for (size_t step = 1; step <= steps; ++step) Move(1, 1, {}, step == steps ? means : MatrixView());
}

std::vector<double> ConvChains::Anneal(size_t steps) {
  std::vector<double> estimates = BaseLogWeights();
  for (size_t step = 0; step < steps; ++step)
    Move(static_cast<float>(step) / steps, static_cast<float>(step + 1) / steps, estimates);
  return estimates;
}

std::array<AisRun, 2> TwoWayAis(const ConvRbm& rbm, const Layer& base, RowsView start, size_t steps,
                                const Schedule& schedule, RandomKey key,
                                const Execution& execution) {
  std::array<AisRun, 2> runs;
  execution.ParallelFor(2, start.rows() * steps * ConvStepCost(rbm.shape()), [&](size_t way) {
    const bool cools = way == 0;
    ConvChains chains =
        cools ? ConvChains::FromBase(rbm, base, start.rows(), {key.With(Purpose::kForward)},
                                     execution)
              : ConvChains(rbm, base, start, {key.With(Purpose::kReverse)}, execution);
    // The reverse bound holds for samples of the model, so the rows first settle into it.
    if (!cools) chains.Run(CeilDiv(steps, 10));
    runs[way] = RunAis([&](auto... arguments) { chains.Move(arguments...); }, start.rows(),
                       chains.BaseLogWeights()[0],
                       cools ? Direction::kCooling : Direction::kHeating, steps, schedule);
  });
  return runs;
}

}  // namespace rbm
