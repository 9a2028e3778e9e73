#pragma once

// Rows of 0, 1 and holes at two bits a unit, where floats would take 32. A row's words hold its
// ones, and then as many words hold its holes.

#include "core/base/rows.h"

namespace rbm {

constexpr size_t MaskedCols(size_t units) { return 2 * RoundUp(units, kWordBits); }

// `masked` is all zeros at first. Returns false, early, if there is any other value.
bool Mask(RowsView rows, BitsView masked);

// One row: as bits if it has no holes, and otherwise as floats in `scratch`.
RowsView Unmasked(ConstBitsView masked, size_t row, size_t units, Matrix& scratch);

}  // namespace rbm
