#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/base/rows.h"

namespace rbm {

// Some of the rows of a borrowed table. A value is the chance of a one.
class RowSet {
 public:
  RowSet() = default;
  // All of the rows.
  explicit RowSet(RowsView table);

  size_t size() const { return members_.size(); }
  bool binary() const { return table_.packed(); }
  size_t cols() const { return table_.cols(); }

  void Shuffle(RandomKey key) { rbm::Shuffle(members_, key); }
  // Moves the last `count` rows to a set of their own.
  RowSet SplitOff(size_t count);

  // Fills `out` from the rows at `first` onwards. The draws depend on the key and on where a row
  // stands in the table.
  void Draw(size_t first, RandomKey key, BitsView out) const;
  BitMatrix DrawAll(size_t at_most, RandomKey key) const;

  // The sum of each column's chances.
  std::vector<double> ColumnSums() const;

 private:
  RowsView table_;
  std::vector<uint32_t> members_;
};

// Column means, pulled off 0 and 1 by half a row of each: a column that is constant so far may
// yet vary, and its bias must stay finite.
std::vector<float> SmoothedRates(std::span<const double> sums, size_t rows);

}  // namespace rbm
