#pragma once

// A table as its users have it, before any model has turned it into units.

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/base/rows.h"

namespace rbm {

struct Cell {
  // A float, unless it is so large that a float would round its whole digits.
  std::optional<double> number;
  // Empty for an empty cell, and for a number that came without its spelling.
  std::string_view text;
  // Its text is a word such as NA or null. That is a missing cell, unless its column has the word
  // as a category.
  bool says_missing = false;

  bool missing() const { return !number && (text.empty() || says_missing); }
  // The same for all spellings of one number.
  std::string Key() const;
  // Tells categories apart: 010 from 10, but not yes from Yes, 9.0 from 9, or texts that look the
  // same.
  std::string Spelling() const;
  // True, false, yes or no.
  bool is_word() const {
    return number && !text.empty() && text[0] >= 'A' && text[0] <= 'z' && text.back() >= 'A' &&
           *number <= 1;
  }
  // As a person would write it.
  std::string Label() const { return text.empty() ? Key() : std::string(text); }
};

Cell ParseCell(std::string_view text);
// A label that is a plain number comes back as that number. Borrows the text.
Cell CellOfLabel(const std::string& label);

// Whether a cell is one of the markers, by its text or by its number.
bool IsMarked(const Cell& cell, std::span<const std::string> markers);

// Borrowed rows of cells: either `sparse`, or `numbers` and perhaps `text`.
struct CellsView {
  RowsView numbers{};
  // Empty, or one for each cell. Where it is not empty it counts instead of the number.
  std::span<const std::string> text{};
  SparseView sparse{};

  size_t rows() const { return sparse.empty() ? numbers.rows() : sparse.rows(); }
  size_t cols() const { return sparse.empty() ? numbers.cols() : sparse.cols; }
  CellsView Slice(size_t first, size_t count) const;
  // Not for sparse rows.
  Cell At(size_t r, size_t c) const;
};

// Owns dense cells, missing at first.
class Cells {
 public:
  Cells() = default;
  Cells(size_t rows, size_t cols);
  // `absent` stands in the cells that sparse rows do not list.
  explicit Cells(const CellsView& source, float absent = 0);

  size_t rows() const { return numbers_.rows(); }
  size_t cols() const { return numbers_.cols(); }
  CellsView view() const { return {numbers_.view(), text_}; }

  void Set(size_t r, size_t c, const Cell& cell);
  void ClearText() { text_.clear(); }

 private:
  Matrix numbers_;
  std::vector<std::string> text_;
};

// A dense copy in which the marked cells are missing.
Cells WithoutMarked(const CellsView& cells, float absent, std::span<const std::string> markers);

// Throws at a cell that is text and no number.
Matrix NumbersOf(const CellsView& cells);

// Throws "row 3, column 2: <problem>", with the column's name if there are names. The indices are
// from 0, and the error's metadata has them from 1.
[[noreturn]] void RejectCell(std::string reason, size_t row, size_t column,
                             std::span<const std::string> names, std::string_view problem);

}  // namespace rbm
