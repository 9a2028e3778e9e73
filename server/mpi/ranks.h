#pragma once

#include <string>

#include "core/train/data/communicator.h"

namespace rbm::mpi {

// The processes that mpirun has started. There is one of these in each, on the main thread.
class Ranks final : public Communicator {
 public:
  Ranks();

  size_t size() const override { return size_; }
  size_t rank() const override { return rank_; }
  void Sum(std::span<float> values) const override;
  void Sum(std::span<double> values) const override;

  // Gives every rank the bytes of the first.
  void Broadcast(std::string& bytes) const;
  size_t CountOnThisMachine() const;
  // Spent in Sum(), waiting for the other ranks included.
  double seconds_in_sums() const { return seconds_in_sums_; }

  // Every rank calls this at a good end.
  void Finish() const;
  // Ends all ranks. If several fail at once, the message of only one is printed.
  [[noreturn]] void Abort(std::string_view message) const;

 private:
  int size_ = 1;
  int rank_ = 0;
  mutable double seconds_in_sums_ = 0;
};

}  // namespace rbm::mpi
