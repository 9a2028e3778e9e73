#include "core/kernels/row_sums.h"

#include <cstring>
#include <numeric>

#include "core/kernels/highway_config.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/row_sums.cc"
#include <hwy/foreach_target.h>

#include "core/kernels/strip-inl.h"

HWY_BEFORE_NAMESPACE();
namespace rbm::HWY_NAMESPACE {
namespace {

struct OnesOfBytes {
  // A byte for each.
  uint64_t places[256] = {};
  uint8_t counts[256] = {};

  constexpr OnesOfBytes() {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      for (uint64_t place = 0; place < 8; ++place) {
        if (((byte >> place) & 1) != 0) places[byte] |= place << (8 * counts[byte]++);
      }
    }
  }
};
constexpr OnesOfBytes kOnesOf;

// Writing eight candidates for every byte avoids a mispredicted branch at each one.
HWY_INLINE uint8_t* ListPlaces(uint64_t word, uint8_t first_place, uint8_t* places) {
  constexpr uint64_t kEveryByte = 0x0101010101010101;
#pragma GCC unroll 8
  for (size_t shift = 0; shift < kWordBits; shift += 8) {
    const auto byte = static_cast<uint8_t>(word >> shift);
    const uint64_t eight = kOnesOf.places[byte] + kEveryByte * (first_place + shift);
    std::memcpy(places, &eight, sizeof(eight));
    places += kOnesOf.counts[byte];
  }
  return places;
}

struct ListedRows {
  SparseView view;

  template <size_t kVectors>
  HWY_NOINLINE void Sum(const Strip strip) const {
    const SparseView rows = view;
    constexpr size_t kEntriesInTile = 32;
    for (size_t r = 0; r < rows.rows(); ++r) {
      float* out = strip.sums + r * kPanelColumns;
      Sums<kVectors>(strip.bias).Store(out);
      for (size_t e = rows.offsets[r]; e < rows.offsets[r + 1];) {
        const size_t end = std::min<size_t>(rows.offsets[r + 1], e + kEntriesInTile);
        Sums<kVectors> sums;
        if (rows.values.empty()) {
          for (; e < end; ++e) sums.Add(strip.weights + rows.indices[e] * strip.stride);
        } else {
          for (; e < end; ++e)
            sums.AddTimes(strip.weights + rows.indices[e] * strip.stride, rows.values[e]);
        }
        sums.Add(out);
        sums.Store(out);
      }
    }
  }
};

// Many rows with values, whose columns rise. They take turns at a few weight rows, which then stay
// in the first-level cache.
struct SharingRows {
  SparseView view;

  template <size_t kVectors>
  HWY_NOINLINE void Sum(const Strip strip) const {
    constexpr size_t kSharedInputs = 112;
    const uint32_t* indices = view.indices.data();
    const float* values = view.values.data();
    uint32_t next[kPanelRows];
    std::copy_n(view.offsets.begin(), view.rows(), next);
    const size_t ahead = CeilDiv(kSharedInputs, view.rows());
    for (size_t begin = 0; begin < strip.inputs; begin += kSharedInputs) {
      const size_t end = begin + kSharedInputs;
      for (size_t r = 0; r < view.rows(); ++r) {
        strip.Prefetch<kVectors>(end + r * ahead, ahead, end + kSharedInputs);
        float* out = strip.sums + r * kPanelColumns;
        Sums<kVectors> sums;
        size_t e = next[r];
        const size_t last = view.offsets[r + 1];
        // Four sums alone would each wait for their last addition.
        if constexpr (kVectors <= 4) {
          Sums<kVectors> others;
          for (; e + 1 < last && indices[e + 1] < end; e += 2) {
            sums.AddTimes(strip.weights + indices[e] * strip.stride, values[e]);
            others.AddTimes(strip.weights + indices[e + 1] * strip.stride, values[e + 1]);
          }
#pragma GCC unroll 4
          for (size_t v = 0; v < kVectors; ++v)
            sums.vectors[v] = hn::Add(sums.vectors[v], others.vectors[v]);
        }
        for (; e < last && indices[e] < end; ++e)
          sums.AddTimes(strip.weights + indices[e] * strip.stride, values[e]);
        next[r] = e;
        sums.Add(begin == 0 ? strip.bias : out);
        sums.Store(out);
      }
    }
  }
};

// Loads are the bottleneck, and that of a place costs as much as that of a vector. So places are
// loaded eight at a time.
template <size_t kVectors>
HWY_INLINE void AddPlaces(const uint8_t* places, size_t count, const float* weights, size_t stride,
                          Sums<kVectors>& sums) {
  uint64_t eight = 0;
  for (; count >= 8; count -= 8, places += 8) {
    std::memcpy(&eight, places, sizeof(eight));
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) sums.Add(weights + ((eight >> (8 * i)) & 0xff) * stride);
  }
  std::memcpy(&eight, places, sizeof(eight));
  for (; count != 0; --count, eight >>= 8) sums.Add(weights + (eight & 0xff) * stride);
}

struct TiledRows {
  const TiledOnes& ones;

  template <size_t kVectors>
  HWY_NOINLINE void Sum(const Strip strip) const {
    const size_t rows = ones[0].runs.size();
    const size_t ahead = CeilDiv(kTileInputs, rows);
    for (size_t tile = 0; tile < strip.inputs; tile += kTileInputs) {
      const uint16_t* run = ones[tile / kTileInputs].runs.data();
      const uint8_t* places = ones[tile / kTileInputs].places.data();
      for (size_t r = 0; r < rows; ++r, ++run) {
        strip.Prefetch<kVectors>(tile + kTileInputs + r * ahead, ahead, tile + 2 * kTileInputs);
        const size_t count = *run / kPanelRows;
        if (count == 0 && tile != 0) continue;
        float* out = strip.sums + *run % kPanelRows * kPanelColumns;
        Sums<kVectors> sums;
        AddPlaces(places, count, strip.weights + tile * strip.stride, strip.stride, sums);
        sums.Add(tile == 0 ? strip.bias : out);
        sums.Store(out);
        places += count;
      }
    }
  }
};

}  // namespace

void SumWeightRows(const SparseView& rows, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  // Each weight row then serves several rows, and each row has several entries in most turns.
  const size_t entries = rows.offsets.back() - rows.offsets.front();
  if (!rows.values.empty() && entries > 4 * rows.cols && 16 * entries > rows.rows() * rows.cols)
    return SumPanel<kStripVectors>(SharingRows{rows}, weights, column, bias, sums);
  SumPanel<kStripVectors>(ListedRows{rows}, weights, column, bias, sums);
}

void SumTiles(const TiledOnes& ones, const Matrix& weights, size_t column, const float* bias,
              float* sums) {
  SumPanel<kStripVectors>(TiledRows{ones}, weights, column, bias, sums);
}

void IndexOnes(const ConstBitsView bits, uint32_t* columns, uint32_t* row_ends) {
  constexpr hn::Rebind<uint8_t, UintTag> kBytes;
  uint8_t places[kWordBits + kLanes] = {};
  size_t count = 0;
  for (size_t r = 0; r < bits.rows; ++r) {
    for (size_t w = 0; w < bits.words(); ++w) {
      const uint64_t word = bits.row(r)[w];
      if (word == 0) continue;
      const size_t ones = ListPlaces(word, 0, places) - places;
      for (size_t i = 0; i < ones; i += kLanes) {
        const Uints wide = hn::PromoteTo(kU, hn::LoadU(kBytes, places + i));
        hn::StoreU(hn::Add(wide, hn::Set(kU, w * kWordBits)), kU, columns + count + i);
      }
      count += ones;
    }
    row_ends[r] = count;
  }
}

size_t CountNonzeros(std::span<const float> row) {
  size_t zeros = 0;
  for (size_t i = 0; i < row.size(); i += kLanes)
    zeros += hn::CountTrue(kF, hn::Eq(LoadUpTo(&row[i], row.size() - i, 1), Splat(0)));
  return row.size() - zeros;
}

// The columns need room for a vector more than are listed.
void ListRow(std::span<const float> row, uint32_t* columns, float* values) {
  constexpr hn::Rebind<uint8_t, UintTag> kBytes;
  uint8_t places[kWordBits + kLanes] = {};
  size_t count = 0;
  for (size_t begin = 0; begin < row.size(); begin += kWordBits) {
    const size_t width = std::min(kWordBits, row.size() - begin);
    uint64_t word = 0;
    for (size_t i = 0; i < width; i += kLanes)
      word |= MaskBits(hn::Not(hn::Eq(LoadUpTo(&row[begin + i], width - i), Splat(0)))) << i;
    const size_t found = ListPlaces(word, 0, places) - places;
    for (size_t i = 0; i < found; i += kLanes) {
      const Uints wide = hn::PromoteTo(kU, hn::LoadU(kBytes, places + i));
      hn::StoreU(hn::Add(wide, hn::Set(kU, begin)), kU, columns + count + i);
    }
    count += found;
  }
  for (size_t e = 0; e < count; ++e) values[e] = row[columns[e]];
}

OnesOfTile ListTile(const ConstBitsView bits, size_t tile) {
  const size_t w = tile * kTileInputs / kWordBits;
  const bool two_words = w + 1 < bits.words();
  uint8_t ones[kPanelRows];
  uint16_t starts[kTileInputs + 2] = {};
  size_t all_ones = 0;
  for (size_t r = 0; r < bits.rows; ++r) {
    const uint64_t* words = &bits.row(r)[w];
    ones[r] = __builtin_popcountll(words[0]) + (two_words ? __builtin_popcountll(words[1]) : 0);
    ++starts[ones[r] + 1];
    all_ones += ones[r];
  }
  std::partial_sum(std::begin(starts), std::end(starts), starts);
  OnesOfTile listed{std::vector<uint16_t>(bits.rows),
                    std::vector<uint8_t>(all_ones + sizeof(uint64_t))};
  uint16_t* runs = listed.runs.data();
  uint8_t* places = listed.places.data();
  for (size_t r = 0; r < bits.rows; ++r) runs[starts[ones[r]]++] = ones[r] * kPanelRows + r;
  for (size_t run = starts[0]; run < bits.rows; ++run) {
    const uint64_t* words = &bits.row(runs[run] % kPanelRows)[w];
    places = ListPlaces(words[0], 0, places);
    if (two_words) places = ListPlaces(words[1], kWordBits, places);
  }
  return listed;
}

}  // namespace rbm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rbm {

HWY_EXPORT(CountNonzeros);
HWY_EXPORT(IndexOnes);
HWY_EXPORT(ListRow);
HWY_EXPORT(ListTile);
HWY_EXPORT(SumWeightRows);
HWY_EXPORT(SumTiles);

OnesIndex IndexOnes(ConstBitsView bits, size_t ones) {
  // The last store writes a whole vector.
  OnesIndex index{bits.cols, std::vector<uint32_t>(bits.rows + 1),
                  std::vector<uint32_t>(ones + kCacheLineFloats)};
  HWY_DYNAMIC_DISPATCH(IndexOnes)(bits, index.indices.data(), index.offsets.data() + 1);
  return index;
}

SparseRows ListNonzeros(ConstMatrixView rows, double most_share) {
  // A few full rows at the start need not decide.
  constexpr size_t kGraceRows = 4;
  SparseRows listed{rows.cols};
  // Counting first costs less than the fresh pages of growing lists.
  for (size_t r = 0, count = 0; r < rows.rows; ++r) {
    count += HWY_DYNAMIC_DISPATCH(CountNonzeros)(rows.row(r));
    if (count > most_share * std::min(r + kGraceRows, rows.rows) * rows.cols) return {};
    listed.offsets.push_back(count);
  }
  listed.indices.resize(listed.offsets.back() + kCacheLineFloats);
  listed.values.resize(listed.indices.size());
  for (size_t r = 0; r < rows.rows; ++r) {
    const size_t first = listed.offsets[r];
    HWY_DYNAMIC_DISPATCH(ListRow)(rows.row(r), &listed.indices[first], &listed.values[first]);
  }
  return listed;
}

TiledOnes TileOnes(ConstBitsView bits, const Execution& execution) {
  TiledOnes tiled(CeilDiv(bits.cols, kTileInputs));
  execution.ParallelFor(tiled.size(), 2 * bits.rows * bits.cols, [&](size_t tile) {
    tiled[tile] = HWY_DYNAMIC_DISPATCH(ListTile)(bits, tile);
  });
  return tiled;
}

void SumWeightRows(const SparseView& rows, const Matrix& weights, size_t column, const float* bias,
                   float* sums) {
  HWY_DYNAMIC_DISPATCH(SumWeightRows)(rows, weights, column, bias, sums);
}

void SumTiles(const TiledOnes& ones, const Matrix& weights, size_t column, const float* bias,
              float* sums) {
  HWY_DYNAMIC_DISPATCH(SumTiles)(ones, weights, column, bias, sums);
}

}  // namespace rbm
#endif
