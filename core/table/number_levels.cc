#include "core/table/number_levels.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"

namespace rbm {
namespace {

// A level's peaks, and how the rest of its chance is spread.
struct Shape {
  std::span<const Peak> peaks;
  double rest = 1;
  double slope = 0;
};

// Between the peaks the density is exp(slope * x), for x from 0 to 1. The slope keeps about the
// level's mean, by a rational fit to the inverse of the Langevin function. Few values lean less.
Shape ShapeOf(const NumberLevels& levels, size_t index) {
  constexpr double kSteepest = 30;
  constexpr double kMostLean = 0.99;
  const auto [low, high, mean, count] = levels.list[index];
  Shape shape{{std::ranges::lower_bound(levels.peaks, low, {}, &Peak::value),
               std::ranges::upper_bound(levels.peaks, high, {}, &Peak::value)}};
  double of_peaks = 0;
  for (const Peak& peak : shape.peaks) {
    shape.rest -= peak.share;
    of_peaks += peak.share * peak.value;
  }
  if (high == low) return shape;
  const double values = shape.rest * count;
  const double lean = std::clamp((2 * (mean - of_peaks) / shape.rest - low - high) /
                                     (high - low + levels.step) * values / (values + 2),
                                 -kMostLean, kMostLean);
  const double slope = 2 * lean * (3 - lean * lean) / (1 - lean * lean);
  shape.slope = std::abs(slope) < 1e-6 ? 0 : std::clamp(slope, -kSteepest, kSteepest);
  return shape;
}

// The nearest number with the resolution's decimals.
double Rounded(double value, double resolution) {
  if (resolution >= 1) return std::round(value);
  const double inverse = std::round(1 / resolution);
  return std::round(value * inverse) / inverse;
}

}  // namespace

void NumberLevels::Check() const {
  constexpr double kLargest = 1e39;
  constexpr size_t kMostLevels = 1000;
  bool valid = !list.empty() && list.size() <= kMostLevels && resolution > 1e-60 &&
               resolution < kLargest && (step == 0 || (step >= resolution && step < kLargest));
  for (double below = -kLargest; const Level& level : list) {
    valid &= below < level.low && level.low <= level.mean && level.mean <= level.high &&
             level.high < kLargest && level.count >= 1 && level.count < uint64_t{1} << 50;
    below = level.high;
  }
  valid &= std::ranges::is_sorted(peaks, {}, &Peak::value) &&
           std::ranges::all_of(
               peaks, [](const Peak& peak) { return peak.share > 0 && std::isfinite(peak.value); });
  for (size_t k = 0; valid && k < list.size(); ++k) valid = ShapeOf(*this, k).rest > 0;
  if (!valid)
    Reject(
        "it needs rising levels with counts, peaks that leave each some chance, a positive "
        "resolution, and a step of 0 or more");
}

size_t NumberLevels::Find(double value) const {
  // A search without branches, since each would be as likely as not.
  size_t found = 0;
  for (size_t left = list.size(); left > 1; left -= left / 2)
    found += list[found + left / 2].low <= value ? left / 2 : 0;
  return found + 1 < list.size() && value >= Border(found) ? found + 1 : found;
}

double NumberLevels::Cost(double value) const {
  const size_t index = Find(value);
  const Level& level = list[index];
  const double low = level.low - resolution / 2;
  const double high = level.high + resolution / 2;
  const double room_below = index == 0 ? INFINITY : low - Border(index - 1);
  const double room_above = index + 1 == list.size() ? INFINITY : Border(index) - high;
  const bool has_below = room_below > resolution / 4;
  const bool has_above = room_above > resolution / 4;
  // About the chance that one more value falls beyond one side of all those before it.
  const double beside = 1 / (2.0 * level.count + 2);

  if ((value < low && has_below) || (value >= high && has_above)) {
    const double room = value < low ? room_below : room_above;
    if (std::isfinite(room)) return std::log(room / beside);
    // A tail falls with the cube of the distance.
    const double reach = std::max(high - low, Deviation() / 2);
    const double distance = value < low ? low - value : value - high;
    return std::log(reach / (2 * beside)) + 3 * std::log1p(distance / reach);
  }

  // The density is even within each value's own width, so whole numbers get true probabilities.
  const double cells = std::max(1.0, std::round((high - low) / resolution));
  const double cell = std::clamp(std::floor((value - low) / resolution), 0.0, cells - 1);
  const auto [own_peaks, rest, slope] = ShapeOf(*this, index);
  double share = rest * (slope == 0 ? 1 / cells
                                    : std::exp(slope * cell / cells) * std::expm1(slope / cells) /
                                          std::expm1(slope));
  for (const Peak& peak : own_peaks)
    share += std::floor((peak.value - low) / resolution) == cell ? peak.share : 0;
  return -std::log((1 - beside * (int{has_below} + int{has_above})) * share / resolution);
}

double NumberLevels::Distance(double value) const {
  const Level& level = list[Find(value)];
  const double distance = std::max(level.low - value, value - level.high);
  return distance > resolution / 2 ? distance : 0;
}

bool NumberLevels::IsOnGrid(double value) const {
  // The second term is a float's own error.
  return step == 0 || std::abs(value - Rounded(value, resolution)) <=
                          resolution / 1000 + std::abs(value) * 0x1p-23;
}

double NumberLevels::Draw(size_t level, double uniform) const {
  const auto [low, high, mean, count] = list[level];
  const auto [own_peaks, rest, slope] = ShapeOf(*this, level);
  for (const Peak& peak : own_peaks) {
    if (uniform < peak.share) return peak.value;
    uniform -= peak.share;
  }
  uniform = std::min(uniform / rest, 1.0);
  const double place = slope == 0 ? uniform : std::log1p(uniform * std::expm1(slope)) / slope;
  if (step == 0) return std::lerp(low, high, place);
  const double steps = std::floor(place * (std::round((high - low) / step) + 1));
  return std::min(high, Rounded(low + steps * step, resolution));
}

double NumberLevels::Nearest(double value) const {
  const Level& level = list[Find(value)];
  if (step != 0)
    value = Rounded(level.low + std::round((value - level.low) / step) * step, resolution);
  return std::clamp(value, level.low, level.high);
}

double NumberLevels::Expectation(std::span<const float> chances) const {
  double sum = 0;
  double total = 0;
  for (size_t k = 0; k < list.size(); ++k) {
    sum += chances[k] * list[k].mean;
    total += chances[k];
  }
  return sum / total;
}

uint64_t NumberLevels::Count() const {
  uint64_t count = 0;
  for (const Level& level : list) count += level.count;
  return count;
}

double NumberLevels::Mean() const {
  double sum = 0;
  for (const Level& level : list) sum += level.count * level.mean;
  return sum / Count();
}

double NumberLevels::Deviation() const {
  const double mean = Mean();
  double squares = 0;
  for (const Level& level : list)
    squares +=
        level.count * (std::pow(level.mean - mean, 2) + std::pow(level.high - level.low, 2) / 12);
  return squares > 0 ? std::sqrt(squares / Count()) : resolution;
}

}  // namespace rbm
