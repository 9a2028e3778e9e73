#include "core/kernels/bit_product.h"

#include <algorithm>
#include <cstring>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/bit_product.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/vector_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

// A panel is covered by strips, whose running sums stay in registers.
constexpr size_t kStripVectors = std::min<size_t>(8, kPanelColumns / kLanes);

constexpr size_t kGroupBits = 4;
constexpr size_t kEntries = 1 << kGroupBits;
// The tables of one tile take at most 32 KB and stay in the first-level cache.
constexpr size_t kTileBits = 32;
constexpr size_t kTileGroups = kTileBits / kGroupBits;

struct OnesOfBytes {
  alignas(32) uint32_t places[256][8] = {};
  uint8_t counts[256] = {};

  constexpr OnesOfBytes() {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      for (uint32_t place = 0; place < 8; ++place) {
        if (((byte >> place) & 1) != 0) places[byte][counts[byte]++] = place;
      }
    }
  }
};
constexpr OnesOfBytes kOnesOf;

struct Strip {
  const float* weights;
  size_t stride;
  size_t inputs;
  const float* bias;
  float* sums;
};

template <size_t kVectors>
struct Sums {
  Floats vectors[kVectors];

  HWY_INLINE explicit Sums(const float* from) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) vectors[v] = hn::Load(kF, from + v * kLanes);
  }
  HWY_INLINE void Add(const float* from) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      vectors[v] = hn::Add(vectors[v], hn::Load(kF, from + v * kLanes));
    }
  }
  HWY_INLINE void AddTimes(const float* from, float factor) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      vectors[v] = hn::MulAdd(hn::Load(kF, from + v * kLanes), Splat(factor), vectors[v]);
    }
  }
  HWY_INLINE void Store(float* to) const {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) hn::Store(vectors[v], kF, to + v * kLanes);
  }
};

template <size_t kVectors>
void SumStrip(const SparseView rows, const Strip strip) {
  for (size_t r = 0; r < rows.rows(); ++r) {
    Sums<kVectors> sums(strip.bias);
    const size_t end = rows.offsets[r + 1];
    if (rows.values.empty()) {
      for (size_t e = rows.offsets[r]; e < end; ++e)
        sums.Add(strip.weights + rows.indices[e] * strip.stride);
    } else {
      for (size_t e = rows.offsets[r]; e < end; ++e) {
        sums.AddTimes(strip.weights + rows.indices[e] * strip.stride, rows.values[e]);
      }
    }
    sums.Store(strip.sums + r * kPanelColumns);
  }
}

// Entry e of a group's table is the sum of the weight rows that e's bits pick.
template <size_t kVectors>
HWY_INLINE void BuildTable(const Strip& strip, size_t first_input, float* table) {
  for (size_t v = 0; v < kVectors; ++v) {
    Floats entries[kEntries];
    entries[0] = Splat(0);
#pragma GCC unroll 4
    for (size_t bit = 0; bit < kGroupBits; ++bit) {
      // Bits past the last input are zero, so what stands in for their weights is never read.
      const size_t input = std::min(first_input + bit, strip.inputs - 1);
      const Floats weight = hn::Load(kF, strip.weights + input * strip.stride + v * kLanes);
      const size_t known = size_t{1} << bit;
      entries[known] = weight;
#pragma GCC unroll 8
      for (size_t e = 1; e < known; ++e) entries[known + e] = hn::Add(entries[e], weight);
    }
#pragma GCC unroll 16
    for (size_t e = 0; e < kEntries; ++e) {
      hn::Store(entries[e], kF, table + (e * kVectors + v) * kLanes);
    }
  }
}

template <size_t kVectors>
void SumStrip(const ConstBitsView bits, const Strip strip) {
  constexpr size_t kEntryFloats = kVectors * kLanes;
  constexpr size_t kTableFloats = kEntries * kEntryFloats;
  alignas(kCacheLineBytes) float tables[kTileGroups * kTableFloats];
  const size_t row_bytes = bits.words() * sizeof(uint64_t);

  for (size_t tile = 0; tile < strip.inputs; tile += kTileBits) {
    for (size_t g = 0; g < kTileGroups; ++g) {
      BuildTable<kVectors>(strip, tile + g * kGroupBits, tables + g * kTableFloats);
    }
    const auto* tile_bits = reinterpret_cast<const uint8_t*>(bits.data) + tile / 8;
    const size_t next_tile_end = std::min(strip.inputs, tile + 2 * kTileBits);
    for (size_t r = 0; r < bits.rows; ++r) {
      // The hardware does not prefetch across weight rows, so fetch the next tile's meanwhile.
      if (const size_t input = tile + kTileBits + r; input < next_tile_end) {
        for (size_t f = 0; f < kEntryFloats; f += kCacheLineFloats) {
          __builtin_prefetch(strip.weights + input * strip.stride + f, 0, 2);
        }
      }
      uint32_t picks = 0;
      std::memcpy(&picks, tile_bits + r * row_bytes, sizeof(picks));
      float* out = strip.sums + r * kPanelColumns;
      Sums<kVectors> sums(tile == 0 ? strip.bias : out);
#pragma GCC unroll 8
      for (size_t g = 0; g < kTileGroups; ++g) {
        const size_t entry = (picks >> (g * kGroupBits)) % kEntries;
        sums.Add(tables + g * kTableFloats + entry * kEntryFloats);
      }
      sums.Store(out);
    }
  }
}

// Covers `vectors` with strips of `kVectors`, and the rest with narrower ones.
template <size_t kVectors, typename Input>
void SumStrips(const Input& input, Strip strip, size_t vectors) {
  for (; vectors >= kVectors; vectors -= kVectors) {
    SumStrip<kVectors>(input, strip);
    strip.weights += kVectors * kLanes;
    strip.bias += kVectors * kLanes;
    strip.sums += kVectors * kLanes;
  }
  if constexpr (kVectors > 1) SumStrips<kVectors / 2>(input, strip, vectors);
}

template <typename Input>
void SumPanel(const Input& input, const Matrix& weights, size_t column, const float* bias,
              float* sums) {
  const Strip strip{&weights.row(0)[column], weights.stride(), weights.rows(), bias, sums};
  SumStrips<kStripVectors>(input, strip,
                           CeilDiv(std::min(kPanelColumns, weights.cols() - column), kLanes));
}

}  // namespace

void SumWeightRows(const SparseView& rows, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  SumPanel(rows, weights, column, bias, sums);
}

void SumFromTables(ConstBitsView bits, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  SumPanel(bits, weights, column, bias, sums);
}

// Writing eight candidates for every byte avoids a mispredicted branch at each word.
void IndexOnes(ConstBitsView bits, uint32_t* columns, uint32_t* row_ends) {
  constexpr hn::CappedTag<uint32_t, 8> kEight;
  size_t count = 0;
  for (size_t r = 0; r < bits.rows; ++r) {
    const uint64_t* row = bits.row(r).data();
    for (size_t w = 0; w < bits.words(); ++w) {
      const uint64_t word = row[w];
      if (word == 0) continue;
      auto first_column = hn::Set(kEight, w * kWordBits);
#pragma GCC unroll 8
      for (size_t shift = 0; shift < kWordBits; shift += 8) {
        const auto byte = static_cast<uint8_t>(word >> shift);
        for (size_t i = 0; i < 8; i += hn::MaxLanes(kEight)) {
          hn::StoreU(hn::Add(first_column, hn::Load(kEight, &kOnesOf.places[byte][i])), kEight,
                     columns + count + i);
        }
        count += kOnesOf.counts[byte];
        first_column = hn::Add(first_column, hn::Set(kEight, 8));
      }
    }
    row_ends[r] = count;
  }
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(IndexOnes);
HWY_EXPORT(SumWeightRows);
HWY_EXPORT(SumFromTables);

OnesIndex IndexOnes(ConstBitsView bits, size_t ones) {
  // The last store writes a whole vector.
  OnesIndex index{bits.cols, std::vector<uint32_t>(bits.rows + 1),
                  std::vector<uint32_t>(ones + kCacheLineFloats)};
  HWY_DYNAMIC_DISPATCH(IndexOnes)(bits, index.indices.data(), index.offsets.data() + 1);
  return index;
}

void SumWeightRows(const SparseView& rows, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  HWY_DYNAMIC_DISPATCH(SumWeightRows)(rows, weights, column, bias, sums);
}

void SumFromTables(ConstBitsView bits, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  HWY_DYNAMIC_DISPATCH(SumFromTables)(bits, weights, column, bias, sums);
}

}  // namespace rbm
#endif
