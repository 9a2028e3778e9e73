#include "core/kinds/conv/holes.h"

#include "core/base/eigen.h"
#include "core/base/log_sum.h"
#include "core/evaluate/exact.h"
#include "core/kinds/conv/chains.h"
#include "core/train/tuning.h"

namespace rbm {
namespace {

constexpr size_t kChains = 8;
constexpr size_t kAnnealingSteps = 20;
constexpr size_t kAveragedSteps = 30;
// They cost no more than the chains.
constexpr double kMostSummedStates = 256;

// The work on one row that has holes. Its outputs hold the row already.
class RowWithHoles {
 public:
  RowWithHoles(const ConvRbm& rbm, std::span<const float> known, size_t index,
               const Marginals& outputs, const Execution& execution)
      : rbm_(rbm),
        known_(known),
        index_(index),
        outputs_(outputs),
        execution_(execution),
        key_(KeyOfRow(outputs.key, outputs.first_row + index)),
        visible_(Eigen::ArrayXf::Zero(known.size())),
        pooled_(Eigen::ArrayXf::Zero(outputs.hidden_means.cols)) {}

  void Sum(std::span<const Group> missing) {
    Matrix row(1, known_.size());
    // Says whether the state is allowed: a unit may be known to be off.
    const auto move_to = [&](size_t state) {
      AsArray(row.row(0)) = AsArray(known_).isNaN().select(0, AsArray(known_));
      bool allowed = true;
      ForEachUnitOn(missing, state, [&](size_t unit) {
        row(0, unit) = 1;
        allowed &= std::isnan(known_[unit]);
      });
      return allowed;
    };
    std::vector<double> weights(static_cast<size_t>(CountStates(missing)), -INFINITY);
    for (size_t state = 0; state < weights.size(); ++state) {
      if (move_to(state)) weights[state] = -FreeEnergy(rbm_, row.view(), execution_)[0];
    }
    const double log_sum = Normalize(weights);
    for (size_t state = 0; state < weights.size(); ++state) {
      if (move_to(state)) Add(row.view(), row.view(), std::span(weights).subspan(state, 1), 1);
    }
    move_to(Pick(weights, key_.Uniform()));
    Finish(-log_sum, row.view());
  }

  void Estimate(const Layer& base) {
    ConvChains chains(rbm_, base, ConstMatrixView{known_.data(), kChains, known_.size(), 0}, {key_},
                      execution_);
    std::vector<double> weights = chains.Anneal(kAnnealingSteps);
    const double log_mean = Normalize(weights) - std::log(kChains);
    const size_t drawn = Pick(weights, key_.Uniform());
    // Holes far apart are nearly independent, so with many of them one chain has all the weight,
    // though each is as good as the others once it has gone on a little.
    std::ranges::fill(weights, 1.0 / kChains);
    Matrix means(kChains, known_.size());
    const bool averages = !outputs_.hidden_means.empty() || !outputs_.expectations.empty();
    for (size_t step = 0; step < kAveragedSteps && (averages || !outputs_.draws.empty()); ++step) {
      chains.Run(1, means.view());
      Add(chains.visible(), means.view(), weights, 1.0 / kAveragedSteps);
    }
    Finish(-log_mean, chains.visible().Slice(drawn, 1));
  }

 private:
  void Add(ConstMatrixView states, ConstMatrixView means, std::span<const double> weights,
           double factor) {
    Matrix pooled(states.rows, pooled_.size());
    if (pooled.cols() != 0) InferPooled(rbm_, states, {.means = pooled.view()}, execution_);
    for (size_t r = 0; r < states.rows; ++r) {
      const auto weight = static_cast<float>(factor * weights[r]);
      visible_ += weight * AsArray(means.row(r));
      pooled_ += weight * AsArray(pooled.row(r));
    }
  }

  void Finish(double free_energy, ConstMatrixView draw) const {
    if (!outputs_.hidden_means.empty()) AsArray(outputs_.hidden_means.row(index_)) = pooled_.min(1);
    if (!outputs_.expectations.empty()) {
      AsArray(outputs_.expectations.row(index_)) =
          AsArray(known_).isNaN().select(visible_, AsArray(known_));
    }
    if (!outputs_.draws.empty()) CopyRows(draw, outputs_.draws.Slice(index_, 1));
    if (!outputs_.free_energies.empty()) outputs_.free_energies[index_] = free_energy;
  }

  const ConvRbm& rbm_;
  std::span<const float> known_;
  size_t index_;
  const Marginals& outputs_;
  const Execution& execution_;
  RandomKey key_;
  // These two are means.
  Eigen::ArrayXf visible_;
  Eigen::ArrayXf pooled_;
};

}  // namespace

void Marginalize(const ConvRbm& rbm, const Layer& base, RowsView rows, const Marginals& outputs,
                 const Execution& execution) {
  // Rows with holes come out of this wrong, and are written again below.
  if (!outputs.hidden_means.empty())
    InferPooled(rbm, rows, {.means = outputs.hidden_means}, execution);
  if (!outputs.expectations.empty()) CopyRows(rows, outputs.expectations);
  if (!outputs.draws.empty()) CopyRows(rows, outputs.draws);
  if (!outputs.free_energies.empty())
    std::ranges::copy(FreeEnergy(rbm, rows, execution), outputs.free_energies.begin());

  const std::vector<size_t> places = RowsWithHoles(rows);
  if (places.empty()) return;
  const std::vector<Group> variables = rbm.visible().Variables();
  const Execution alone = execution.OnOneThread();
  execution.ParallelFor(places.size(), SIZE_MAX, [&](size_t place) {
    const std::span<const float> known = rows.floats().row(places[place]);
    std::vector<Group> missing;
    std::ranges::copy_if(variables, std::back_inserter(missing),
                         [&](const Group& variable) { return variable.HasHole(known); });
    RowWithHoles row(rbm, known, places[place], outputs, alone);
    CountStates(missing) <= kMostSummedStates ? row.Sum(missing) : row.Estimate(base);
  });
}

void DrawHoles(const ConvRbm& rbm, const Layer& base, MatrixView rows, RandomKey key,
               const Execution& execution) {
  const std::vector<size_t> places = RowsWithHoles(rows);
  if (places.empty()) return;
  ConvChains chains(rbm, base, PickRows(rows, places).view(), {key.With(Purpose::kHoles)},
                    execution);
  chains.Run(tuning::kFillingSteps);
  for (size_t r = 0; r < places.size(); ++r)
    CopyRows(chains.visible().Slice(r, 1), rows.Slice(places[r], 1));
}

}  // namespace rbm
