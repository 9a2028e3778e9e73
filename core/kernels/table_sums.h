#pragma once

// The product that tabulates the 16 sums of every four weight rows, and then adds one entry for
// every group of four bits that is not all zeros. Best for many rows whose ones come in runs, as in
// pictures, or are a third or more.

#include <array>
#include <cstdint>
#include <vector>

#include "core/kernels/panel.h"

namespace rbm {

// The tables of this many inputs take 32 KB.
inline constexpr size_t kTableInputs = 32;
inline constexpr size_t kTableGroups = kTableInputs / 4;

// Which entries each row adds, for one set of tables after another. The rows are ordered by their
// number of entries, so that each number gets a loop without branches.
struct TablePicks {
  size_t rows = 0;
  // For each set, where the rows with 0, 1 and more entries end.
  std::vector<std::array<uint16_t, kTableGroups + 1>> ends;
  // For each set, one for each row: its number in a byte, then seven bits for each entry.
  std::vector<uint64_t> picks;
};

TablePicks PickEntries(ConstBitsView bits, const Execution& execution = {});

// The number of entries that the rows would add.
size_t CountEntries(std::span<const uint64_t> words);

void SumFromTables(const TablePicks& picks, const Matrix& weights, size_t column, const float* bias,
                   float* sums);

}  // namespace rbm
