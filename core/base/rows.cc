#include "core/base/rows.h"

#include "core/base/eigen.h"

namespace rbm {

States::States(RowsView source) : States(source.rows(), source.cols(), source.packed()) {
  CopyRows(source, view());
}

void CopyRows(RowsView from, StatesView to) {
  if (from.packed() && to.packed()) return CopyBits(from.bits(), to.bits());
  for (size_t r = 0; r < from.rows(); ++r) {
    if (to.packed()) {
      const std::span<uint64_t> words = to.bits().row(r);
      const std::span<const float> values = from.floats().row(r);
      std::ranges::fill(words, 0);
      for (size_t c = 0; c < values.size(); ++c) {
        words[c / kWordBits] |= uint64_t{values[c] == 1} << (c % kWordBits);
      }
    } else if (from.packed()) {
      const std::span<float> values = to.floats().row(r);
      std::ranges::fill(values, 0.0F);
      ForEachOne(from.bits().row(r), [&](size_t c) { values[c] = 1; });
    } else {
      std::ranges::copy(from.floats().row(r), to.floats().row(r).begin());
    }
  }
}

Matrix ToMatrix(RowsView rows) {
  Matrix floats(rows.rows(), rows.cols());
  CopyRows(rows, floats.view());
  return floats;
}

States PickRows(RowsView rows, std::span<const size_t> places) {
  States picked(places.size(), rows.cols(), rows.packed());
  for (size_t r = 0; r < places.size(); ++r)
    CopyRows(rows.Slice(places[r], 1), picked.view().Slice(r, 1));
  return picked;
}

States SpreadRows(RowsView rows, size_t count) {
  States picked(count, rows.cols(), rows.packed());
  for (size_t r = 0; r < count; ++r) {
    CopyRows(rows.Slice(r * rows.rows() / count, 1), picked.view().Slice(r, 1));
  }
  return picked;
}

// Unit values are far too small for their sum to overflow.
bool HasHoles(RowsView rows) {
  for (size_t r = 0; r < rows.rows() && !rows.packed(); ++r) {
    if (std::isnan(AsArray(rows.floats().row(r)).sum())) return true;
  }
  return false;
}

std::vector<size_t> RowsWithHoles(RowsView rows) {
  std::vector<size_t> places;
  for (size_t r = 0; r < rows.rows(); ++r) {
    if (HasHoles(rows.Slice(r, 1))) places.push_back(r);
  }
  return places;
}

States Densify(const SparseView& sparse, float absent) {
  States dense(sparse.rows(), sparse.cols, sparse.values.empty() && absent == 0);
  const StatesView cells = dense.view();
  if (cells.packed()) {
    sparse.ForEach([&](size_t r, size_t c, float /*value*/) { cells.bits().Set(r, c); });
  } else {
    AsEigen(cells.floats()).fill(absent);
    sparse.ForEach([&](size_t r, size_t c, float value) { cells.floats().row(r)[c] = value; });
  }
  return dense;
}

}  // namespace rbm
