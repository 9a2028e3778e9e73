#include "core/sample/trajectory_tempering.h"

#include "core/base/log_sum.h"

namespace rbm {
namespace {

// The published rule takes a new rung below this share of accepted swaps.
constexpr double kLeastSwapRate = 0.3;
// The rate is steered so that a rung lasts about so many updates.
constexpr double kWantedAge = 50;

// Copies of one sample part within so many times the Gibbs steps of an update.
constexpr size_t kStepsOfRenewal = 3;

// The logarithm of how much more the RBM weighs each row than the rung does.
std::vector<double> LogGains(const Rbm& rung, const Rbm& rbm, RowsView rows,
                             const Execution& execution) {
  std::vector<double> gains = FreeEnergy(rung, Side::kVisible, rows, execution);
  for (size_t r = 0; const double energy : FreeEnergy(rbm, Side::kVisible, rows, execution))
    gains[r++] -= energy;
  return gains;
}

// Picks as many as there are weights, each as nearly as can be in proportion to its own.
std::vector<size_t> Resample(std::vector<double> log_weights, double uniform) {
  Normalize(log_weights);
  std::vector<size_t> picked;
  double reach = uniform;
  for (size_t r = 0; r < log_weights.size(); ++r) {
    reach += log_weights[r] * log_weights.size();
    picked.resize(std::min<size_t>(reach, log_weights.size()), r);
  }
  picked.resize(log_weights.size(), log_weights.size() - 1);
  return picked;
}

}  // namespace

void Trajectory::Start(const Rbm& rbm, RowsView rows, size_t chains) {
  *this = {rbm, SpreadRows(rows, kReservoirPerChain * chains)};
}

void Trajectory::Swap(const Rbm& rbm, StatesView chains, size_t gibbs_steps, RandomKey key,
                      const Execution& execution) {
  const size_t count = chains.rows();
  const size_t offset = key.bits() % reservoir.rows();
  std::vector<size_t> places(count);
  for (size_t r = 0; r < count; ++r)
    places[r] = (offset + r * kReservoirPerChain) % reservoir.rows();
  const States offered = PickRows(reservoir.view(), places);
  const std::vector<double> own_gains = LogGains(rung, rbm, chains, execution);
  const std::vector<double> offered_gains = LogGains(rung, rbm, offered.view(), execution);
  double accepted = 0;
  for (size_t r = 0; r < count; ++r) {
    const double chance = std::exp(std::min(0.0, offered_gains[r] - own_gains[r]));
    accepted += chance / count;
    if (key.With(r).Uniform() >= chance) continue;
    // The chain's own state is dropped. In the reservoir it would skew the shares of the modes.
    CopyRows(offered.view().Slice(r, 1), chains.Slice(r, 1));
  }
  constexpr float kNewestShare = 0.05F;
  swap_rate = std::lerp(swap_rate, static_cast<float>(accepted), kNewestShare);
  ++age;
  if (accepted >= kLeastSwapRate && age < 2 * kWantedAge) return;

  const std::vector<size_t> parents =
      Resample(LogGains(rung, rbm, reservoir.view(), execution), key.With(count).Uniform());
  RunGibbs(rbm, PickRows(reservoir.view(), parents).view(), kStepsOfRenewal * gibbs_steps, {key},
           reservoir.view(), {}, execution);
  rung = rbm;
  // One rung's age is noisy, so it has a tenth of a say.
  rate_factor = std::min(1.0, rate_factor * std::pow(age / kWantedAge, 0.1));
  age = 0;
}

}  // namespace rbm
