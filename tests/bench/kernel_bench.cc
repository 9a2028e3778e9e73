// Features of binary rows, by our kernels and by Eigen's dense product, on one thread and on each
// instruction set. Our side also packs the input and applies the sigmoid; Eigen's does neither.

#include <benchmark/benchmark.h>

#include "core/kernels/instruction_set.h"
#include "core/kernels/packing.h"
#include "core/layers/rbm.h"
#include "tests/bench/eigen_product.h"

namespace rbm {
namespace {

constexpr size_t kRows = 256;
constexpr size_t kVisible = 784;
constexpr size_t kHidden = 500;

template <typename Draw>
Matrix Filled(size_t rows, size_t cols, Draw draw) {
  Matrix matrix(rows, cols);
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = 0; c < cols; ++c) matrix(r, c) = static_cast<float>(draw(RandomKey(r).With(c)));
  }
  return matrix;
}

auto EigenProductFor([[maybe_unused]] std::string_view instruction_set) {
#ifdef __x86_64__
  if (instruction_set.starts_with("avx512")) return AddEigenProductAvx512;
  if (instruction_set == "avx2") return AddEigenProductAvx2;
#endif
  return AddEigenProductBaseline;
}

void Features(benchmark::State& state, const std::string& instruction_set, bool dense) {
  UseInstructionSet(instruction_set);
  const Rbm rbm(Filled(kVisible, kHidden, [](RandomKey key) { return 0.1 * key.Normal(); }),
                {std::vector<float>(kVisible)}, {std::vector<float>(kHidden)});
  const Matrix rows =
      Filled(kRows, kVisible, [&](RandomKey key) { return 100 * key.Uniform() < state.range(0); });
  BitMatrix bits(kRows, kVisible);
  Matrix features(kRows, kHidden);
  for ([[maybe_unused]] const auto iteration : state) {
    if (dense) {
      EigenProductFor(instruction_set)({kRows, kVisible, kHidden, rows.row(0).data(), rows.stride(),
                                        rbm.weights.row(0).data(), rbm.weights.stride(),
                                        features.row(0).data(), features.stride()});
    } else {
      PackBits(rows.view(), 1, bits.view());
      Infer(rbm, Side::kHidden, bits.view(), {.means = features.view()});
    }
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * kRows);
}

}  // namespace
}  // namespace rbm

int main(int argc, char** argv) {
  for (const std::string& set : rbm::AvailableInstructionSets()) {
    // The shares of ones in binarized MNIST and Fashion-MNIST, and the worst case.
    benchmark::RegisterBenchmark((set + "/bits").c_str(), rbm::Features, set, false)
        ->ArgName("percent_ones")
        ->Arg(13)
        ->Arg(31)
        ->Arg(50);
    benchmark::RegisterBenchmark((set + "/eigen").c_str(), rbm::Features, set, true)
        ->ArgName("percent_ones")
        ->Arg(31);
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
