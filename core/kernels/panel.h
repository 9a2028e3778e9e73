#pragma once

// What the products behind product.h share. Each writes `bias` plus the product, for the panel of
// `weights` that starts at `column`. `bias` and each row of `sums` are kPanelColumns floats on a
// cache line.

#include "core/base/execution.h"
#include "core/base/rows.h"

namespace rbm {

// A panel's states fill one word.
inline constexpr size_t kPanelColumns = kWordBits;
// The most rows of one call, so that a row's number fits a byte.
inline constexpr size_t kPanelRows = 256;
// A panel's weights for this many inputs take 32 KB, and stay in the first-level cache.
inline constexpr size_t kTileInputs = 2 * kWordBits;

}  // namespace rbm
