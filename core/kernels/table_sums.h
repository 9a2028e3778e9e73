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

// The same in 16 bits, which halves the loads. A panel is then twice as wide. Each weight is
// rounded to a multiple of `grid`, and each row of `sums` has kShortPanelColumns such multiples,
// without a bias. The sums must fit.
inline constexpr size_t kShortPanelColumns = 2 * kPanelColumns;
void SumFromShortTables(const TablePicks& picks, const Matrix& weights, float grid, size_t column,
                        int16_t* sums);

// Turns at most kPanelColumns of those multiples, in each of some rows, into the fields of a usual
// panel.
void Widen(const int16_t* sums, size_t rows, size_t columns, float grid, const float* bias,
           float* fields);

}  // namespace rbm
