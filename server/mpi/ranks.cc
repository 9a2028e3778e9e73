#include "server/mpi/ranks.h"

#include <mpi.h>

#include <thread>

#include "core/base/error.h"
#include "core/base/rows.h"

namespace rbm::mpi {
namespace {

// MPI counts elements in an int.
constexpr size_t kMostElements = size_t{1} << 30;

template <typename Value>
double SumInPlace(std::span<Value> values, MPI_Datatype type) {
  const double began = MPI_Wtime();
  ForEachBlock(values.size(), kMostElements, [&](size_t first, size_t count) {
    MPI_Allreduce(MPI_IN_PLACE, &values[first], static_cast<int>(count), type, MPI_SUM,
                  MPI_COMM_WORLD);
  });
  return MPI_Wtime() - began;
}

}  // namespace

// MPI's own failures end all ranks by default.
Ranks::Ranks() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
}

void Ranks::Sum(std::span<float> values) const {
  seconds_in_sums_ += SumInPlace(values, MPI_FLOAT);
}
void Ranks::Sum(std::span<double> values) const {
  seconds_in_sums_ += SumInPlace(values, MPI_DOUBLE);
}

void Ranks::Broadcast(std::string& bytes) const {
  bytes.resize(Total(rank_ == 0 ? bytes.size() : 0));
  ForEachBlock(bytes.size(), kMostElements, [&](size_t first, size_t count) {
    MPI_Bcast(&bytes[first], static_cast<int>(count), MPI_BYTE, 0, MPI_COMM_WORLD);
  });
}

size_t Ranks::CountOnThisMachine() const {
  MPI_Comm neighbours = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
  int count = 0;
  MPI_Comm_size(neighbours, &count);
  MPI_Comm_free(&neighbours);
  return count;
}

void Ranks::Finish() const { MPI_Finalize(); }

// The others may be waiting in a sum, so they cannot be asked. Most failures strike all ranks
// alike, and then the first one ends the rest while these wait their turn.
void Ranks::Abort(std::string_view message) const {
  if (rank_ != 0) std::this_thread::sleep_for(std::chrono::seconds(3 + std::min(2 * rank_, 20)));
  fmt::print(stderr, "rbm-train-mpi: {}{}\n", rank_ == 0 ? "" : fmt::format("rank {}: ", rank_),
             message);
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::_Exit(1);
}

}  // namespace rbm::mpi
