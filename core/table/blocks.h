#pragma once

// One-hot blocks: neighbouring binary columns of which no two are ever 1, as get_dummies() writes
// them. A model treats each block as one variable. A later row may yet break a block. Its density
// takes that for a slip, which with a small chance replaces the block by any broken pattern.

#include <vector>

#include "core/base/rows.h"

namespace rbm {

struct Block {
  // Of the units.
  size_t first = 0;
  size_t size = 0;
  // Otherwise a row without a 1 breaks it too.
  bool may_be_empty = false;

  bool operator==(const Block&) const = default;
};

// Finds the blocks among columns of bits, which may have holes, in a pass over all rows.
class BlockFinder {
 public:
  // For each column, whether it may be in one block with the column before it.
  explicit BlockFinder(const std::vector<bool>& joinable);

  void Add(RowsView rows);
  // Those that independent columns would have broken many times. With holes, the counts cannot tell
  // which blocks are never empty, so all may be.
  std::vector<Block> Finish() const;
  bool has_holes() const;

 private:
  void AddOne(size_t column, size_t& earliest);

  // For each column, the first that can share a block with it.
  std::vector<uint32_t> earliest_;
  std::vector<uint64_t> ones_;
  std::vector<uint64_t> holes_;
  size_t rows_ = 0;
};

// The sum of a block's values in a row. NaN if one is missing.
double SumIn(const Block& block, RowsView rows, size_t row);

// A 1 in a block shows that its missing cells are 0.
void FillImpliedZeros(std::span<const Block> blocks, std::span<float> row);

struct Slip {
  size_t row;
  size_t block;
  // Minus the logarithm of the pattern's chance, among all that break the block.
  double cost;
};

// In the order of the rows.
std::vector<Slip> FindSlips(std::span<const Block> blocks, RowsView rows);

// The rows, or if there are slips, a copy in `scratch` in which the broken blocks are missing.
RowsView WithoutSlips(std::span<const Block> blocks, RowsView rows, std::span<const Slip> slips,
                      Matrix& scratch);

}  // namespace rbm
