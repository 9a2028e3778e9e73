#pragma once

#include "core/table/number_levels.h"

namespace rbm {

// Makes the levels of a column in two steps: a sample of its values settles the borders, and then
// all values are counted between those.
class LevelCutter {
 public:
  // There will be about as many levels as the sample can fill, and hardly more than `most`. If the
  // sample `is_whole`, it is counted at once.
  LevelCutter(std::vector<double> sample, size_t most, bool is_whole);

  // The value is finite.
  void Add(double value, uint64_t count = 1);
  // Empty if nothing was added.
  NumberLevels Finish() const;

 private:
  void FitGrid(double value);

  std::vector<double> borders_;
  // One more than the borders. Their means are still sums.
  std::vector<Level> levels_;
  std::vector<Peak> peaks_;
  // The values so far, times 10^decimals, are whole numbers that differ from the first by multiples
  // of `stride_`. Negative decimals mean that there is no such grid.
  int decimals_ = 0;
  int64_t first_ = 0;
  int64_t stride_ = 0;
  bool empty_ = true;
};

}  // namespace rbm
