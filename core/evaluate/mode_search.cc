#include "core/evaluate/mode_search.h"

#include "core/base/eigen.h"
#include "core/evaluate/mode_weights.h"
#include "core/kernels/product.h"
#include "core/sample/clustering.h"
#include "core/sample/mode_jumps.h"
#include "core/sample/tempered.h"

namespace rbm {
namespace {

constexpr size_t kChains = 1024;
constexpr size_t kBlockChains = 64;
constexpr size_t kSettlingSteps = 100;
constexpr double kJumpsToMix = 2;
// In units of StepCost(): about a second for the search, and another for the weights.
constexpr double kMostWork = 1e11;
constexpr double kMostWeighingSteps = 1e6;

// Populations lie apart in the directions in which the weights are large. So each chain starts from
// the base's field, pushed along a random blend of the hidden units' weights, gently or hard.
States SettledChains(const Rbm& rbm, const Layer& base, RandomKey key, const Execution& execution) {
  States states = rbm.visible.MakeStates(kChains);
  execution.ParallelFor(kChains / kBlockChains, SIZE_MAX, [&](size_t block) {
    const size_t first = block * kBlockChains;
    Matrix blends(kBlockChains, rbm.hidden.size());
    for (size_t r = 0; r < kBlockChains; ++r) {
      for (size_t j = 0; j < blends.cols(); ++j)
        blends(r, j) = static_cast<float>(key.With(first + r).With(j).Normal());
    }
    Matrix fields(kBlockChains, base.size());
    MultiplyAndActivate(blends.view(), rbm.transposed, {}, {.fields = fields.view()}, execution);
    for (size_t r = 0; r < kBlockChains; ++r) {
      auto field = AsArray(fields.row(r));
      const float length = std::sqrt(field.square().mean()) + 1e-6F;
      field = AsArray(base.bias) + field * (static_cast<float>(r % 4) / length);
    }
    const StatesView own = states.view().Slice(first, kBlockChains);
    base.Activate(fields.view(), {.states = own, .key = key, .first_row = first});
    RunGibbs(rbm, own, kSettlingSteps, {key, first}, own, {}, execution);
  });
  return states;
}

// Chains that begin at random settle in modes by their breadth, even in those that weigh nothing.
// So each is offered the places that the others have found. Returns how often a chain still jumped
// in the later offers: if it is often, the chains stand in the model's own proportions.
double JumpBetweenModes(const Rbm& rbm, States& states, RandomKey key, const Execution& execution) {
  constexpr size_t kOffers = 32;
  constexpr size_t kStepsAfterJumps = 10;
  States hidden = rbm.hidden.MakeStates(kChains);
  Infer(rbm, Side::kHidden, states.view(), {.states = hidden.view(), .key = key}, execution);
  double jumps = 0;
  for (size_t offer = 0; offer < kOffers; ++offer) {
    const RowsView places = states.view().Slice(offer * kBlockChains % kChains, kBlockChains);
    const double rate = OfferJumps(rbm, places, hidden.view(), key.With(offer), execution);
    if (offer >= kOffers / 2) jumps += rate;
  }
  Infer(rbm, Side::kVisible, hidden.view(), {.states = states.view(), .key = key.With(kOffers)},
        execution);
  RunGibbs(rbm, states.view(), kStepsAfterJumps, {key}, states.view(), {}, execution);
  return jumps;
}

// The shares whose blend of the clusters' means is nearest to `means`, by exponentiated gradient.
// It starts from the shares as they are, which settles those that the means leave open.
void FitShares(std::span<const float> means, Mixture& mixture) {
  constexpr size_t kSteps = 2000;
  const Eigen::MatrixXd offsets =
      (AsEigen(mixture.means.view()).rowwise() - AsArray(means).matrix().transpose())
          .cast<double>();
  const Eigen::MatrixXd overlaps = offsets * offsets.transpose();
  const double rate = 1 / (overlaps.diagonal().maxCoeff() + 1e-9);
  Eigen::VectorXd shares = AsArray(mixture.shares).cast<double>();
  for (size_t step = 0; step < kSteps; ++step) {
    shares.array() *= (-rate * overlaps * shares).array().exp();
    shares /= shares.sum();
  }
  AsArray(mixture.shares) = shares.cast<float>();
}

}  // namespace

Mixture SearchForModes(const Rbm& rbm, std::span<const float> means, const Execution& execution) {
  const double affordable_steps = kMostWork / StepCost(rbm);
  if (affordable_steps < kChains * kSettlingSteps) return {};
  const RandomKey key = RandomKey(0).With(Purpose::kClusters);
  States states = SettledChains(rbm, BaseLayer(rbm, means), key, execution);
  const double jumps =
      means.empty() ? JumpBetweenModes(rbm, states, key.With(Purpose::kSwap), execution) : 0;
  Mixture mixture = FitMixture(rbm.visible, states.view(), key, execution);
  if (!means.empty()) {
    FitShares(means, mixture);
    return mixture;
  }
  if (jumps >= kJumpsToMix) return mixture;
  const ModeWeights found =
      EstimateModeWeights({rbm, mixture}, states.view(),
                          std::min(affordable_steps, kMostWeighingSteps), key, execution);
  // In nats. Cooling from independent units is then the safer guess.
  constexpr double kMostNoise = 0.25;
  if (!(found.noise + found.unseen_cost < kMostNoise)) return {};
  mixture.shares.assign(found.weights.begin(), found.weights.end());
  return mixture;
}

}  // namespace rbm
