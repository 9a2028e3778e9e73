#pragma once

#include <span>
#include <vector>

#include "core/train/learner.h"

namespace rbm {

// The processes that train one model, each on its share of the rows and chains. All of them make
// the same calls in the same order. By default a process is alone.
class Team {
 public:
  virtual ~Team() = default;

  virtual size_t size() const { return 1; }
  virtual size_t rank() const { return 0; }
  // Gives every member the sums of all members' values.
  virtual void Sum(std::span<float> /*values*/) const {}
  virtual void Sum(std::span<double> /*values*/) const {}

  size_t Total(size_t own) const;
  std::vector<float> Mean(std::vector<float> own) const;
  // Those of the first member.
  std::vector<size_t> Agreed(const std::vector<size_t>& own) const;
  // Replaces the learners' gradients by their means, in one sum. `buffer` is scratch memory.
  void Reduce(std::span<Learner> learners, std::vector<float>& buffer) const;

  // This member's part of each step.
  Settings ShareOf(Settings whole) const;
};

const Team& Alone();

}  // namespace rbm
