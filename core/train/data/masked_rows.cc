#include "core/train/data/masked_rows.h"

#include <cmath>

#include "core/kernels/packing.h"

namespace rbm {

bool Mask(RowsView rows, BitsView masked) {
  for (size_t r = 0; r < rows.rows(); ++r) {
    CopyRows(rows.Slice(r, 1), BitsView{masked.row(r).data(), 1, rows.cols()});
    for (size_t u = 0; u < rows.cols() && !rows.packed(); ++u) {
      const float value = rows.floats().row(r)[u];
      if (value == 0 || value == 1) continue;
      if (!std::isnan(value)) return false;
      masked.Set(r, masked.cols / 2 + u);
    }
  }
  return true;
}

RowsView Unmasked(ConstBitsView masked, size_t row, size_t units, Matrix& scratch) {
  const ConstBitsView ones{masked.row(row).data(), 1, units};
  const std::span<const uint64_t> holes = masked.row(row).subspan(ones.words());
  if (CountOnes(holes) == 0) return ones;
  if (scratch.cols() != units) scratch = Matrix(1, units);
  CopyRows(ones, scratch.view());
  ForEachOne(holes, [&](size_t unit) { scratch(0, unit) = NAN; });
  return scratch.view();
}

}  // namespace rbm
