#pragma once

#include <cstdint>
#include <span>

namespace rbm {

// What a stream of draws is for. The numbers decide every seeded result: add, never renumber.
enum class Purpose : uint64_t {
  kInitialWeights = 1,
  kShuffle = 2,
  kBinarize = 3,
  kChainStart = 4,
  kVisible = 5,
  kHidden = 6,
  kNegativePhase = 7,
  kHoldOut = 8,
  kForward = 9,
  kReverse = 10,
  kSwap = 11,
  kMonitor = 12,
  kHoles = 13,
  kLayers = 14,
  kDropout = 15,
  kProcess = 16,
  kClusters = 17,
  kLevels = 18,
};

// Names a stream of random numbers by its path, such as seed, purpose, step and row. Draws thus
// never depend on the number of threads or on the order of work.
class RandomKey {
 public:
  constexpr RandomKey() = default;
  constexpr explicit RandomKey(uint64_t seed) : bits_(Mix(seed + kGoldenRatio)) {}

  constexpr RandomKey With(uint64_t index) const {
    RandomKey child;
    child.bits_ = Mix(bits_ + (index + 1) * kGoldenRatio);
    return child;
  }
  constexpr RandomKey With(Purpose purpose) const {
    return With(~static_cast<uint64_t>(purpose) - 1);
  }

  constexpr uint64_t bits() const { return bits_; }
  // In [0, 1).
  constexpr double Uniform() const { return static_cast<double>(bits_ >> 11) * 0x1p-53; }
  double Normal() const;

 private:
  static constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

  // SplitMix64's finalizer.
  static constexpr uint64_t Mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t bits_ = 0;
};

// Unlike std::shuffle, gives the same order with every standard library.
void Shuffle(std::span<uint32_t> items, RandomKey key);

// From the operating system. Below 2^53, so that it survives any JSON reader.
uint64_t FreshSeed();

}  // namespace rbm
