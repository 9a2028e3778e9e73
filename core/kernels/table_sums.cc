#include "core/kernels/table_sums.h"

#include <numeric>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/table_sums.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

constexpr size_t kGroupBits = 4;
constexpr size_t kEntries = 1 << kGroupBits;
constexpr size_t kPickBits = 7;

// For each byte of a set's inputs: the picks of its two groups, and the bits that those take.
struct PicksOfBytes {
  uint16_t picks[kTableInputs / 8][256] = {};
  uint8_t widths[256] = {};

  constexpr PicksOfBytes() {
    for (size_t place = 0; place < kTableInputs / 8; ++place) {
      for (size_t byte = 0; byte < 256; ++byte) {
        widths[byte] = 0;
        for (size_t half = 0; half < 2; ++half) {
          const size_t entry = (byte >> (half * kGroupBits)) % kEntries;
          if (entry == 0) continue;
          picks[place][byte] |= ((2 * place + half) * kEntries + entry) << widths[byte];
          widths[byte] += kPickBits;
        }
      }
    }
  }
};
constexpr PicksOfBytes kPicksOf;

HWY_INLINE size_t GroupsWithOnes(uint64_t word) {
  word |= word >> 2;
  return __builtin_popcountll((word | word >> 1) & 0x1111111111111111);
}

// Entry e of a group's table is the sum of the weight rows that e's bits pick. `load(input, v)`
// gives a vector of one row.
template <size_t kVectors, typename Tag, typename Load>
HWY_INLINE void BuildTable(const Load& load, size_t first_input, size_t inputs,
                           hn::TFromD<Tag>* table) {
  constexpr Tag kTag;
  for (size_t v = 0; v < kVectors; ++v) {
    hn::Vec<Tag> entries[kEntries];
#pragma GCC unroll 4
    for (size_t bit = 0; bit < kGroupBits; ++bit) {
      // Bits past the last input are zero, so what stands in for their weights is never read.
      const hn::Vec<Tag> weight = load(std::min(first_input + bit, inputs - 1), v);
      const size_t known = size_t{1} << bit;
      entries[known] = weight;
#pragma GCC unroll 8
      for (size_t e = 1; e < known; ++e) entries[known + e] = hn::Add(entries[e], weight);
    }
#pragma GCC unroll 16
    for (size_t e = 1; e < kEntries; ++e)
      hn::Store(entries[e], kTag, table + (e * kVectors + v) * hn::MaxLanes(kTag));
  }
}

// Serves the rows with `kCount` entries, and then those with more.
template <size_t kVectors, typename Tag, size_t kCount>
HWY_INLINE void AddEntries(const uint64_t* picks, const uint16_t* ends,
                           const hn::TFromD<Tag>* tables, hn::TFromD<Tag>* all_sums) {
  constexpr size_t kEntryLanes = kVectors * hn::MaxLanes(Tag());
  constexpr size_t kRowLanes = kPanelColumns * sizeof(float) / sizeof(*tables);
  for (const uint64_t row : std::span(picks + ends[kCount - 1], picks + ends[kCount])) {
    auto* out = all_sums + row % kPanelRows * kRowLanes;
    Sums<kVectors, Tag> sums(tables + (row >> 8) % (1 << kPickBits) * kEntryLanes);
#pragma GCC unroll 8
    for (size_t i = 1; i < kCount; ++i)
      sums.Add(tables + (row >> (8 + i * kPickBits)) % (1 << kPickBits) * kEntryLanes);
    sums.Add(out);
    sums.Store(out);
  }
  if constexpr (kCount < kTableGroups)
    AddEntries<kVectors, Tag, kCount + 1>(picks, ends, tables, all_sums);
}

template <size_t kVectors, typename Tag, typename Load>
HWY_INLINE void AddAllSets(const TablePicks& input, const Strip& strip, const Load& load,
                           hn::TFromD<Tag>* sums) {
  constexpr size_t kColumns = kVectors * hn::MaxLanes(Tag());
  constexpr size_t kTableLanes = kEntries * kColumns;
  alignas(kCacheLineBytes) hn::TFromD<Tag> tables[kTableGroups * kTableLanes];
  for (size_t set = 0; set < input.ends.size(); ++set) {
    if (input.ends[set][0] == input.rows) continue;
    for (size_t g = 0; g < kTableGroups; ++g) {
      const size_t first = set * kTableInputs + g * kGroupBits;
      strip.Prefetch<kColumns / kLanes>(first + kTableInputs, kGroupBits, strip.inputs);
      BuildTable<kVectors, Tag>(load, first, strip.inputs, tables + g * kTableLanes);
    }
    AddEntries<kVectors, Tag, 1>(&input.picks[set * input.rows], input.ends[set].data(), tables,
                                 sums);
  }
}

struct TabulatedRows {
  const TablePicks& input;

  template <size_t kVectors>
  HWY_NOINLINE void Sum(const Strip strip) const {
    const Sums<kVectors> bias(strip.bias);
    for (size_t r = 0; r < input.rows; ++r) bias.Store(strip.sums + r * kPanelColumns);
    const auto load = [&](size_t row, size_t v) HWY_ATTR {
      return hn::Load(kF, strip.weights + row * strip.stride + v * kLanes);
    };
    AddAllSets<kVectors, FloatTag>(input, strip, load, strip.sums);
  }
};

using ShortTag = hn::ScalableTag<int16_t>;
constexpr size_t kShortLanes = hn::MaxLanes(ShortTag());
constexpr hn::Rebind<int16_t, FloatTag> kHalf;

// Covers `columns` with strips of `kVectors`, and the rest with narrower ones. Rounding the weights
// as the tables are built costs little, and spares a second copy of them.
template <size_t kVectors>
HWY_NOINLINE void SumShortStrips(const TablePicks& input, Strip strip, float grid, size_t columns,
                                 int16_t* sums) {
  const Floats scale = Splat(1 / grid);
  const auto round = [&](const float* weights) HWY_ATTR {
    return hn::DemoteTo(kHalf, hn::NearestInt(hn::Mul(hn::Load(kF, weights), scale)));
  };
  const auto load = [&](size_t row, size_t v) HWY_ATTR {
    const float* weights = strip.weights + row * strip.stride + v * kShortLanes;
#if HWY_TARGET == HWY_SCALAR
    return round(weights);
#else
    // A row is padded to a vector of floats, and not to two.
    const bool has_upper = kShortLanes <= kCacheLineFloats || v * kShortLanes + kLanes < columns;
    return hn::Combine(ShortTag(), round(has_upper ? weights + kLanes : weights), round(weights));
#endif
  };
  constexpr size_t kColumns = kVectors * kShortLanes;
  while (columns > kColumns - kShortLanes) {
    for (size_t r = 0; r < input.rows; ++r)
      Sums<kVectors, ShortTag>().Store(sums + r * kShortPanelColumns);
    AddAllSets<kVectors, ShortTag>(input, strip, load, sums);
    strip.weights += kColumns;
    sums += kColumns;
    columns -= std::min(columns, kColumns);
  }
  if constexpr (kVectors > 1) SumShortStrips<kVectors / 2>(input, strip, grid, columns, sums);
}

}  // namespace

void SumFromTables(const TablePicks& picks, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  SumPanel<kStripVectors>(TabulatedRows{picks}, weights, column, bias, sums);
}

void SumFromShortTables(const TablePicks& picks, const Matrix& weights, float grid, size_t column,
                        int16_t* sums) {
  SumShortStrips<kStripVectors>(
      picks, {&weights.row(0)[column], weights.stride(), weights.rows(), nullptr, nullptr}, grid,
      std::min(kShortPanelColumns, weights.cols() - column), sums);
}

void Widen(const int16_t* sums, size_t rows, size_t columns, float grid, const float* bias,
           float* fields) {
  for (size_t r = 0; r < rows; ++r) {
    for (size_t c = 0; c < columns; c += kLanes) {
      const auto whole = hn::PromoteTo(kI, hn::Load(kHalf, sums + r * kShortPanelColumns + c));
      hn::Store(hn::MulAdd(hn::ConvertTo(kF, whole), Splat(grid), hn::Load(kF, bias + c)), kF,
                fields + r * kPanelColumns + c);
    }
  }
}

size_t CountEntries(std::span<const uint64_t> words) {
  size_t entries = 0;
  for (const uint64_t word : words) entries += GroupsWithOnes(word);
  return entries;
}

void PickEntries(const ConstBitsView bits, size_t set, TablePicks& out) {
  uint64_t picks[kPanelRows];
  uint8_t counts[kPanelRows];
  uint16_t starts[kTableGroups + 2] = {};
  for (size_t r = 0; r < bits.rows; ++r) {
    const auto inputs = static_cast<uint32_t>(bits.row(r)[set / 2] >> (set % 2 * kTableInputs));
    uint64_t row = 0;
#pragma GCC unroll 4
    for (size_t left = 0; left < kTableInputs / 8; ++left) {
      const size_t place = kTableInputs / 8 - 1 - left;
      const auto byte = static_cast<uint8_t>(inputs >> (8 * place));
      row = row << kPicksOf.widths[byte] | kPicksOf.picks[place][byte];
    }
    picks[r] = row * kPanelRows + r;
    counts[r] = GroupsWithOnes(inputs);
    ++starts[counts[r] + 1];
  }
  std::partial_sum(std::begin(starts), std::end(starts), starts);
  uint64_t* sorted = &out.picks[set * bits.rows];
  for (size_t r = 0; r < bits.rows; ++r) sorted[starts[counts[r]]++] = picks[r];
  std::copy_n(starts, kTableGroups + 1, out.ends[set].begin());
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(PickEntries);
HWY_EXPORT(CountEntries);
HWY_EXPORT(SumFromTables);
HWY_EXPORT(SumFromShortTables);
HWY_EXPORT(Widen);

TablePicks PickEntries(ConstBitsView bits, const Execution& execution) {
  TablePicks picks{.rows = bits.rows, .ends = {}, .picks = {}};
  picks.ends.resize(CeilDiv(bits.cols, kTableInputs));
  picks.picks.resize(picks.ends.size() * bits.rows);
  execution.ParallelFor(picks.ends.size(), 2 * bits.rows * bits.cols, [&](size_t set) {
    HWY_DYNAMIC_DISPATCH(PickEntries)(bits, set, picks);
  });
  return picks;
}

size_t CountEntries(std::span<const uint64_t> words) {
  return HWY_DYNAMIC_DISPATCH(CountEntries)(words);
}

void SumFromTables(const TablePicks& picks, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  HWY_DYNAMIC_DISPATCH(SumFromTables)(picks, weights, column, bias, sums);
}

void SumFromShortTables(const TablePicks& picks, const Matrix& weights, float grid, size_t column,
                        int16_t* sums) {
  HWY_DYNAMIC_DISPATCH(SumFromShortTables)(picks, weights, grid, column, sums);
}

void Widen(const int16_t* sums, size_t rows, size_t columns, float grid, const float* bias,
           float* fields) {
  HWY_DYNAMIC_DISPATCH(Widen)(sums, rows, columns, grid, bias, fields);
}

}  // namespace rbm
#endif
