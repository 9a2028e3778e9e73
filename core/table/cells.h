#pragma once

// A table as its users have it, before any model has turned it into units.

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/error.h"
#include "core/base/rows.h"

namespace rbm {

// A map in which a string_view can be looked up without a copy.
struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};
template <typename Value>
using TextMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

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

// Borrowed text, and the cell that it spells.
struct Word {
  explicit Word(std::string_view spelling) : text(spelling), cell(ParseCell(spelling)) {}

  std::string_view text;
  Cell cell;
};

// Borrowed rows of cells: either `sparse`, or `numbers` and perhaps words.
struct CellsView {
  RowsView numbers{};
  // Empty, or one for each cell. Unless it is 0, it counts instead of the number, and is the place
  // of the cell's word, from 1. Cells that share a word are parsed and sent only once.
  std::span<const uint32_t> codes{};
  std::span<const Word> words{};
  SparseView sparse{};

  size_t rows() const { return sparse.empty() ? numbers.rows() : sparse.rows(); }
  size_t cols() const { return sparse.empty() ? numbers.cols() : sparse.cols; }
  bool has_text() const { return !codes.empty(); }
  CellsView Slice(size_t first, size_t count) const;

  // These are not for sparse rows.
  uint32_t CodeAt(size_t r, size_t c) const {
    return has_text() ? codes[r * numbers.cols() + c] : 0;
  }
  // As it was written, or empty.
  std::string_view TextAt(size_t r, size_t c) const {
    const uint32_t code = CodeAt(r, c);
    return code == 0 ? std::string_view() : words[code - 1].text;
  }
  Cell At(size_t r, size_t c) const {
    if (const uint32_t code = CodeAt(r, c); code != 0) return words[code - 1].cell;
    const float value = numbers.At(r, c);
    return std::isnan(value) ? Cell{} : Cell{value, {}};
  }
};

// Owns dense cells, missing at first.
class Cells {
 public:
  Cells() = default;
  Cells(size_t rows, size_t cols);
  // `absent` stands in the cells that sparse rows do not list.
  explicit Cells(const CellsView& source, float absent = 0);
  // A copy's words would borrow the original's text.
  Cells(const Cells&) = delete;
  Cells& operator=(const Cells&) = delete;
  Cells(Cells&&) = default;
  Cells& operator=(Cells&&) = default;
  ~Cells() = default;

  size_t rows() const { return numbers_.rows(); }
  size_t cols() const { return numbers_.cols(); }
  // Valid until the next change.
  CellsView view() const { return {numbers_.view(), codes_, words_}; }

  void Set(size_t r, size_t c, const Cell& cell) {
    numbers_(r, c) = static_cast<float>(cell.number.value_or(NAN));
    if (!cell.text.empty() || !codes_.empty()) SetText(r, c, cell.text);
  }
  void ClearText();

 private:
  void SetText(size_t r, size_t c, std::string_view text);

  Matrix numbers_;
  std::vector<uint32_t> codes_;
  // They borrow the keys of the map.
  std::vector<Word> words_;
  TextMap<uint32_t> code_of_text_;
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
