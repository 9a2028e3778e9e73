#pragma once

#include <span>
#include <vector>

#include "core/train/settings.h"

namespace rbm {

// Links the processes that train one model, each on its share of the rows and chains, as an MPI
// communicator does. All of them make the same calls in the same order. This base class is for a
// process that is alone.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual size_t size() const { return 1; }
  virtual size_t rank() const { return 0; }
  // Gives every process the sums of all their values.
  virtual void Sum(std::span<float> /*values*/) const {}
  virtual void Sum(std::span<double> /*values*/) const {}

  size_t Total(size_t own) const;
  bool Any(bool own) const { return Total(own ? 1 : 0) != 0; }
  std::vector<float> Mean(std::vector<float> own) const;
  // Gives every process the values of the first.
  std::vector<size_t> OfFirst(const std::vector<size_t>& own) const;
  // Replaces all the parts by their means, in one message. `buffer` is scratch memory.
  void Average(std::span<const std::span<float>> parts, std::vector<float>& buffer) const;

  // This process's part of each step.
  Settings ShareOf(Settings whole) const;
};

const Communicator& Alone();

}  // namespace rbm
