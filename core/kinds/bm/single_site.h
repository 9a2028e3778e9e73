#pragma once

// Gibbs sampling one variable at a time, for units that are all coupled to each other.

#include "core/layers/layer.h"

namespace rbm {

// A Boltzmann machine as its chains see it. Borrows the couplings.
struct Sites {
  // `base_means` is for the first units, and may be empty. The base leaves the others unbiased.
  Sites(Layer layer, const Matrix& matrix, std::span<const float> base_means);

  // Of one sweep of one chain, in the units of StepCost().
  size_t SweepCost() const { return units.size() * (units.size() + 512); }

  Layer units;
  const Matrix& couplings;
  std::vector<Group> variables;
  // The independent units that tempering starts from.
  Layer base;
};

// One Markov chain over all the units of a bm. It keeps each unit's input up to date, so a variable
// that does not change costs nothing. Borrows the sites.
class SiteChain {
 public:
  // The variables that `start` has values for are held at them. The others, which are NaN or past
  // its end, are free, and begin as draws from the base.
  SiteChain(const Sites& sites, std::span<const float> start, RandomKey key);

  // Frees the variables that were held.
  void Release();

  // Redraws each free variable in turn, at `beta` on the path from the base to the machine. Adds
  // the chances of the draws to `chances`, unless it is empty.
  void Sweep(float beta = 1, std::span<float> chances = {});
  // The same with the machine's energy divided by a temperature. At 0, each variable takes its best
  // value, and a tie changes nothing. Returns whether any has changed.
  bool SweepAt(float temperature, std::span<float> chances = {});

  // Cools the chain from the base. Returns an estimate of minus the free energy of the held values,
  // whose exponential is unbiased.
  double Anneal(size_t steps);
  // How log p*(state) grows with beta.
  double LogSlope() const;

  std::span<const float> state() const { return state_; }
  std::span<const Group> free_variables() const { return free_; }
  // Each unit's input from all the others, without its bias.
  std::span<const float> input() const { return input_; }

 private:
  bool Update(float own_share, float base_share, bool greedy, std::span<float> chances);
  size_t Choose(size_t current, bool greedy, double uniform);
  void Set(size_t unit, float value);

  const Sites& sites_;
  RandomKey key_;
  size_t sweeps_ = 0;
  std::vector<Group> free_;
  // NaN where a unit may change.
  std::vector<float> known_;
  std::vector<float> state_;
  std::vector<float> input_;
  // Of the levels of one variable.
  std::vector<float> weights_;
};

}  // namespace rbm
