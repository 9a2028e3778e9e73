#include "core/table/inference/level_cutting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace rbm {
namespace {

// With more decimals, a float's digits are no sign of a grid.
constexpr std::array kPowersOfTen{1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
// Equal shares of the rows would leave a long tail one wide level. So this part of the levels is
// shared out by the range of values.
constexpr double kShareByRange = 0.25;
// Fewer equal values may be chance.
constexpr size_t kFewestRepeats = 3;

struct Run {
  double value;
  size_t count;
};

std::vector<Run> RunsOf(std::vector<double> values) {
  std::ranges::sort(values);
  std::vector<Run> runs;
  for (const double value : values) {
    if (runs.empty() || runs.back().value != value) runs.push_back({value, 0});
    ++runs.back().count;
  }
  return runs;
}

// A value that many rows share gets a level to itself, with borders so close that no value which
// the sample lacks can join it.
std::vector<double> BordersOf(const std::vector<Run>& runs, size_t rows, size_t most) {
  std::vector<double> borders;
  const double wanted = std::min<double>(most, std::max(8.0, std::sqrt(rows)));
  const bool few_values =
      runs.size() <= wanted || (runs.size() <= most && runs.size() * kFewestRepeats <= rows);
  double filled = 0;
  for (size_t r = 0; r < runs.size(); ++r) {
    const auto [value, count] = runs[r];
    if (few_values || count >= std::max<double>(kFewestRepeats, 0.75 * rows / wanted)) {
      borders.insert(borders.end(), {value, std::nextafter(value, INFINITY)});
      filled = 0;
      continue;
    }
    const double gap = r == 0 ? 0 : value - runs[r - 1].value;
    const double by_rows = wanted * (1 - kShareByRange) * count / rows;
    filled += wanted * kShareByRange * gap / (runs.back().value - runs.front().value);
    if (r != 0 && filled + by_rows / 2 >= 1) {
      borders.push_back(value - gap / 2);
      filled = 0;
    }
    filled += by_rows;
  }
  std::ranges::sort(borders);
  return borders;
}

// Each share is a little less than the sample's, which leaves some chance for all other values.
std::vector<Peak> PeaksOf(std::vector<Run> runs, const std::vector<double>& borders, size_t most) {
  const auto level_of = [&](const Run& run) {
    return std::ranges::upper_bound(borders, run.value) - borders.begin();
  };
  std::vector<size_t> counts(borders.size() + 1);
  for (const Run& run : runs) counts[level_of(run)] += run.count;
  std::erase_if(runs, [&](const Run& run) {
    return run.count < kFewestRepeats || run.count == counts[level_of(run)];
  });
  std::ranges::stable_sort(runs, std::greater(), &Run::count);
  runs.resize(std::min(runs.size(), most));
  std::vector<Peak> peaks(runs.size());
  std::ranges::transform(runs, peaks.begin(), [&](const Run& run) {
    return Peak{run.value, (run.count - 0.75) / counts[level_of(run)]};
  });
  std::ranges::sort(peaks, {}, &Peak::value);
  return peaks;
}

}  // namespace

LevelCutter::LevelCutter(std::vector<double> sample, size_t most, bool is_whole) {
  const size_t rows = sample.size();
  const std::vector<Run> runs = RunsOf(std::move(sample));
  borders_ = BordersOf(runs, rows, most);
  constexpr size_t kPeaksPerLevel = 4;
  peaks_ = PeaksOf(runs, borders_, kPeaksPerLevel * most);
  levels_.assign(borders_.size() + 1, {INFINITY, -INFINITY});
  if (!is_whole) return;
  for (const Run& run : runs) Add(run.value, run.count);
}

void LevelCutter::Add(double value, uint64_t count) {
  Level& level = levels_[std::ranges::upper_bound(borders_, value) - borders_.begin()];
  level.low = std::min(level.low, value);
  level.high = std::max(level.high, value);
  level.mean += value * count;
  level.count += count;
  FitGrid(value);
  empty_ = false;
}

void LevelCutter::FitGrid(double value) {
  constexpr double kLargestExact = 0x1p53;
  while (decimals_ >= 0) {
    const double scaled = std::round(value * kPowersOfTen.at(decimals_));
    if (std::max({std::abs(scaled), std::abs(1.0 * first_), stride_ / 2.0}) > kLargestExact) break;
    const double nearest = scaled / kPowersOfTen.at(decimals_);
    if (nearest == value || static_cast<float>(nearest) == value) {
      if (empty_) first_ = static_cast<int64_t>(scaled);
      stride_ = std::gcd(stride_, static_cast<int64_t>(scaled) - first_);
      return;
    }
    if (++decimals_ == std::ssize(kPowersOfTen)) break;
    first_ *= 10;
    stride_ *= 10;
  }
  decimals_ = -1;
}

NumberLevels LevelCutter::Finish() const {
  NumberLevels levels;
  const double power = decimals_ < 0 ? 0 : kPowersOfTen.at(decimals_);
  // The decimal number that a float stands for. Adding zero turns -0 into 0.
  const auto meant = [&](double value) {
    return (power == 0 ? value : std::round(value * power) / power) + 0.0;
  };
  for (const auto& [low, high, sum, count] : levels_) {
    if (count == 0) continue;
    levels.list.push_back(
        {meant(low), meant(high), std::clamp(sum / count, meant(low), meant(high)), count});
  }
  for (const auto& [value, share] : peaks_) levels.peaks.push_back({meant(value), share});
  if (power != 0) {
    levels.resolution = 1 / power;
    levels.step = std::max<int64_t>(stride_, 1) / power;
    return levels;
  }
  // Finer than any level, and about as fine as a float is in the middle of the column.
  double narrowest = std::abs(levels.list[levels.list.size() / 2].mean) * 1e-6;
  if (narrowest == 0) narrowest = levels.Deviation() * 1e-6;
  for (size_t k = 1; k < levels.list.size(); ++k)
    narrowest = std::min(narrowest, levels.list[k].low - levels.list[k - 1].high);
  levels.resolution = narrowest;
  return levels;
}

}  // namespace rbm
