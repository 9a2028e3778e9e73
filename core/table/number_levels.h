#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rbm {

// The training values of a column that lie in one interval.
struct Level {
  double low = 0;
  double high = 0;
  double mean = 0;
  uint64_t count = 0;

  bool operator==(const Level&) const = default;
};

// A value that several rows have, in a level with others. Prices and round numbers are such.
struct Peak {
  double value = 0;
  // Of its level's chance.
  double share = 0;

  bool operator==(const Peak&) const = default;
};

// A column of numbers as a variable with a few dozen states. A model gives each level its chance,
// and this spreads that chance over numbers: nearly all of it from the level's lowest training
// value to its highest, with peaks at common values and otherwise leaning to the side of
// their mean, and the rest over the gaps beside it and the tails beyond the ends. So every number
// has a level and a density.
struct NumberLevels {
  // Throws unless the other methods can be used.
  void Check() const;

  // The nearest level. A value on a border belongs to the upper one.
  size_t Find(double value) const;
  // Between a level and the next.
  double Border(size_t level) const { return (list[level].high + list[level + 1].low) / 2; }
  // Minus the logarithm of the value's density, given its level.
  double Cost(double value) const;
  // How far the value lies outside its level.
  double Distance(double value) const;
  bool IsOnGrid(double value) const;

  // These two give values that the column could hold.
  double Draw(size_t level, double uniform) const;
  double Nearest(double value) const;

  double Expectation(std::span<const float> chances) const;
  // These three are of the training values. The deviation is positive, even for a constant.
  uint64_t Count() const;
  double Mean() const;
  double Deviation() const;

  bool operator==(const NumberLevels&) const = default;

  // Rising, and apart from each other.
  std::vector<Level> list{};
  // The width that one value stands for: 1 for whole numbers, 0.01 for cents.
  double resolution = 1;
  // All training values differ by multiples of this. 0 if they lie on no grid.
  double step = 0;
  // Rising.
  std::vector<Peak> peaks{};
};

}  // namespace rbm
