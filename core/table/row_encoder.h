#pragma once

#include "core/base/execution.h"
#include "core/table/category_index.h"
#include "core/table/columns.h"

namespace rbm {

// `which` is a column's name, or its number from 1. The result is from 0.
size_t FindColumn(const TableHead& head, const std::string& which);

// Turns a caller's cells into the values of a model's visible units: it matches the caller's
// columns to the model's, and gives each number, date and category its units. It borrows the
// columns, and one thread uses it at a time.
class RowEncoder {
 public:
  // If both sides have names, these pick the columns. Otherwise the table has all of the model's
  // columns in order, or only those that give units.
  RowEncoder(const Columns& columns, size_t units, TableHead head);

  // For each column that gives units, where it stands in the table.
  size_t SourceOf(size_t used_column) const {
    return sources_.empty() ? used_column : sources_[used_column];
  }

  // Throws at a cell that its column cannot take, counting rows from `first_row`. All units of a
  // missing cell are NaN. The result is packed if it can be, and is valid until the next call.
  RowsView Encode(const CellsView& cells, size_t first_row, const Execution& execution = {});

  // From now on a cell that its column cannot take is a hole, and is listed in refused().
  void FlagInsteadOfRefusing() { flags_ = true; }

  // These are about the rows of the latest Encode(), whose cells must still be there. A marked cell
  // is missing.
  Cell CellAt(size_t row, size_t used_column) const {
    return cells_.At(row, SourceOf(used_column));
  }
  // The pairs of a row and a column that gives units.
  const std::vector<std::pair<size_t, size_t>>& refused() const { return refused_; }

  // The same without becoming dense: the units are the result plus background(). Empty if the rows
  // are not sparse, or have holes or columns of several units.
  SparseView EncodeSparse(const CellsView& cells, size_t first_row);
  std::span<const float> background() const { return background_; }

 private:
  void MatchNames();
  const Column& Used(size_t index) const;
  RowsView EncodeDense(const CellsView& cells, size_t first_row, const Execution& execution);
  // Whole rows at a time. Empty if a cell needs a closer look.
  RowsView EncodeBinary(RowsView rows, const Execution& execution);
  // False if a cell is neither 0 nor 1 in its units.
  bool EncodeBits(size_t first_row);
  // One column of categories or levels at a time, whose cells then share their lookups.
  bool EncodeChoices(size_t used, size_t unit, size_t first_row);
  void EncodeFloats(size_t first_row);
  // Calls `set(unit, value)` for the cell's units that are not 0. Returns false if it is a hole.
  template <typename Set>
  bool EncodeCell(const Cell& cell, size_t used, size_t row, Set set) const;
  std::optional<size_t> CategoryOf(const Cell& cell, size_t used, size_t row) const;
  double NumberOf(const Cell& cell, size_t used, size_t row) const;
  float EncodeNumber(const Cell& cell, size_t used, size_t row) const;
  [[noreturn]] void Refuse(const char* reason, size_t used, size_t row,
                           std::string_view problem) const;

  const Columns& columns_;
  size_t units_;
  TableHead head_;
  // Both are empty if the table is just the model's binary columns, in order.
  std::vector<const Column*> used_;
  std::vector<uint32_t> sources_;
  // For each used column, up to the last that has categories.
  std::vector<CategoryIndex> categories_;
  bool discrete_ = true;
  bool flags_ = false;

  CellsView cells_;
  std::vector<std::pair<size_t, size_t>> refused_;
  Cells unmarked_;
  States dense_;
  Matrix floats_;
  BitMatrix bits_;
  std::vector<float> background_;
  std::vector<uint32_t> offsets_;
  std::vector<float> values_;
};

}  // namespace rbm
