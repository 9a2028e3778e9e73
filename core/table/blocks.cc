#include "core/table/blocks.h"

#include <cmath>

#include "core/table/columns.h"

namespace rbm {
namespace {

// In nats over all rows: what a block must gain over independent columns, which is about the number
// of rows in which those would have broken it. The part for each column keeps out rare neighbours.
constexpr double kEvidenceForBlock = 20;
constexpr double kEvidenceForColumn = 1;
// Bounds the search in a very wide table.
constexpr size_t kMostCandidates = 30'000'000;

double PLogP(double chance) { return chance > 0 ? chance * std::log(chance) : 0; }

// Half of the slips have the fewest ones that break the block, a quarter the next number, and so
// on.
double CostOfPattern(const Block& block, size_t ones) {
  const size_t empty_patterns = block.may_be_empty ? 0 : 1;
  const size_t rank = ones == 0 ? 1 : ones - 1 + empty_patterns;
  const size_t ranks = block.size - 1 + empty_patterns;
  double cost = rank * std::log(2) + std::log1p(-std::pow(0.5, ranks));
  for (size_t one = 0; one < ones; ++one) cost += std::log((block.size - one) / (one + 1.0));
  return cost;
}

}  // namespace

BlockFinder::BlockFinder(const std::vector<bool>& joinable)
    : earliest_(joinable.size()), ones_(joinable.size()), holes_(joinable.size()) {
  for (size_t c = 0; c < joinable.size(); ++c) earliest_[c] = joinable[c] ? 0 : c;
}

void BlockFinder::AddOne(size_t column, size_t& earliest) {
  ++ones_[column];
  earliest_[column] = std::max<size_t>(earliest_[column], earliest);
  earliest = column + 1;
}

void BlockFinder::Add(RowsView rows) {
  rows_ += rows.rows();
  for (size_t r = 0; r < rows.rows(); ++r) {
    size_t earliest = 0;
    if (rows.packed()) {
      ForEachOne(rows.bits().row(r), [&](size_t column) { AddOne(column, earliest); });
      continue;
    }
    for (size_t c = 0; const float value : rows.floats().row(r)) {
      if (value > 0) AddOne(c, earliest);
      holes_[c++] += std::isnan(value) ? 1 : 0;
    }
  }
}

bool BlockFinder::has_holes() const {
  return std::ranges::any_of(holes_, [](uint64_t holes) { return holes != 0; });
}

// Dynamic programming finds the blocks that gain most in all.
std::vector<Block> BlockFinder::Finish() const {
  const size_t width = ones_.size();
  const size_t longest = std::min(kMaxCategories, kMostCandidates / width + 2);
  std::vector<double> chances(width);
  std::vector<double> costs_alone(width);
  for (size_t c = 0; c < width; ++c) {
    chances[c] = ones_[c] / std::max(1.0, 1.0 * rows_ - holes_[c]);
    costs_alone[c] = -PLogP(1 - chances[c]);
  }
  // Of the best choice for so many columns: its gain, and the size of the block that it ends in.
  std::vector<double> gains(width + 1);
  std::vector<size_t> sizes(width + 1);
  for (size_t end = 1; end <= width; ++end) {
    gains[end] = gains[end - 1];
    double chance = 0;
    double alone = 0;
    size_t known = rows_;
    size_t earliest = end - std::min(end, longest);
    for (size_t first = end; first-- > earliest && ones_[end - 1] != 0;) {
      earliest = std::max<size_t>(earliest, earliest_[first]);
      chance += chances[first];
      alone += costs_alone[first];
      known = std::min<size_t>(known, rows_ - holes_[first]);
      const double gain = gains[first] + known * (alone + PLogP(1 - chance)) - kEvidenceForBlock -
                          kEvidenceForColumn * (end - first);
      if (gain > gains[end]) std::tie(gains[end], sizes[end]) = std::pair(gain, end - first);
    }
  }
  std::vector<Block> blocks;
  for (size_t end = width; end != 0; end -= std::max<size_t>(sizes[end], 1)) {
    if (sizes[end] == 0) continue;
    uint64_t ones = 0;
    for (size_t c = end - sizes[end]; c < end; ++c) ones += ones_[c];
    blocks.push_back({end - sizes[end], sizes[end], ones != rows_});
  }
  std::ranges::reverse(blocks);
  return blocks;
}

double SumIn(const Block& block, RowsView rows, size_t row) {
  double sum = 0;
  for (size_t u = block.first; u < block.first + block.size; ++u) sum += rows.At(row, u);
  return sum;
}

void FillImpliedZeros(std::span<const Block> blocks, std::span<float> row) {
  for (const Block& block : blocks) {
    const std::span<float> own = row.subspan(block.first, block.size);
    if (std::ranges::none_of(own, [](float value) { return value > 0; })) continue;
    std::ranges::replace_if(
        own, [](float value) { return std::isnan(value); }, 0.0F);
  }
}

std::vector<Slip> FindSlips(std::span<const Block> blocks, RowsView rows) {
  std::vector<Slip> slips;
  for (size_t r = 0; r < rows.rows(); ++r) {
    for (size_t b = 0; b < blocks.size(); ++b) {
      const double sum = SumIn(blocks[b], rows, r);
      if (sum > 1 + kRoundingOfChances) {
        slips.push_back({r, b, CostOfPattern(blocks[b], std::max(2L, std::lround(sum)))});
      } else if (sum < 1 - kRoundingOfChances && !blocks[b].may_be_empty) {
        slips.push_back({r, b, CostOfPattern(blocks[b], 0)});
      }
    }
  }
  return slips;
}

RowsView WithoutSlips(std::span<const Block> blocks, RowsView rows, std::span<const Slip> slips,
                      Matrix& scratch) {
  if (slips.empty()) return rows;
  scratch = ToMatrix(rows);
  for (const Slip& slip : slips)
    std::fill_n(&scratch(slip.row, blocks[slip.block].first), blocks[slip.block].size, NAN);
  return scratch.view();
}

}  // namespace rbm
