#include "core/table/cells.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/error.h"
#include "core/table/cell_text.h"

namespace rbm {
namespace {

bool NeedsDouble(double number) { return std::abs(number) > 0x1p24 && std::abs(number) <= 0x1p53; }

}  // namespace

std::string Cell::Key() const {
  if (!number) return std::string(text);
  // Adding zero turns -0 into 0.
  return NeedsDouble(*number) ? fmt::format("{}", *number)
                              : fmt::format("{}", static_cast<float>(*number) + 0.0F);
}

std::string Cell::Spelling() const {
  if (!number) return Normalized(text);
  std::string key = Key();
  if (text.empty() || is_word() || text == key + ".0") return key;
  return std::string(text);
}

Cell ParseCell(std::string_view text) {
  const std::string_view trimmed = Trimmed(text);
  const std::optional<double> number = ParseNumber(trimmed);
  if (!number) return {std::nullopt, trimmed.empty() ? trimmed : text, IsMissing(trimmed)};
  // Longer codes than a double can hold stay text.
  if (std::abs(*number) >= 0x1p53 && trimmed.find_first_not_of("-0123456789") == text.npos)
    return {std::nullopt, trimmed};
  return {NeedsDouble(*number) ? *number : static_cast<float>(*number), trimmed};
}

Cell CellOfLabel(const std::string& label) {
  const Cell cell = ParseCell(label);
  const bool plain =
      cell.number && cell.Key() == label && static_cast<float>(*cell.number) == *cell.number;
  return plain ? Cell{cell.number, {}} : Cell{cell.number, label};
}

CellsView CellsView::Slice(size_t first, size_t count) const {
  if (!sparse.empty()) return {.sparse = sparse.Slice(first, count)};
  return {numbers.Slice(first, count),
          has_text() ? codes.subspan(first * cols(), count * cols()) : codes, words};
}

Cells::Cells(size_t rows, size_t cols) : numbers_(rows, cols) {
  for (size_t r = 0; r < rows; ++r) std::ranges::fill(numbers_.row(r), NAN);
}

Cells::Cells(const CellsView& source, float absent)
    : numbers_(ToMatrix(source.sparse.empty() ? source.numbers
                                              : Densify(source.sparse, absent).view())) {
  for (size_t r = 0; r < rows() && source.has_text(); ++r) {
    for (size_t c = 0; c < cols(); ++c) {
      if (source.CodeAt(r, c) != 0) SetText(r, c, source.TextAt(r, c));
    }
  }
}

void Cells::SetText(size_t r, size_t c, std::string_view text) {
  codes_.resize(rows() * cols());
  uint32_t& code = codes_[r * cols() + c] = 0;
  if (text.empty()) return;
  auto found = code_of_text_.find(text);
  if (found == code_of_text_.end()) {
    found = code_of_text_.emplace(text, words_.size() + 1).first;
    words_.emplace_back(found->first);
  }
  code = found->second;
}

void Cells::ClearText() {
  codes_.clear();
  words_.clear();
  code_of_text_.clear();
}

bool IsMarked(const Cell& cell, std::span<const std::string> markers) {
  return std::ranges::any_of(markers, [&](const std::string& marker) {
    if (marker == Trimmed(cell.text)) return true;
    const std::optional<double> number = cell.number ? ParseNumber(marker) : std::nullopt;
    return number && static_cast<float>(*number) == static_cast<float>(*cell.number);
  });
}

Cells WithoutMarked(const CellsView& cells, float absent, std::span<const std::string> markers) {
  Cells copy(cells, absent);
  for (size_t r = 0; r < copy.rows(); ++r) {
    for (size_t c = 0; c < copy.cols(); ++c) {
      if (IsMarked(copy.view().At(r, c), markers)) copy.Set(r, c, {});
    }
  }
  return copy;
}

Matrix NumbersOf(const CellsView& cells) {
  Matrix numbers = ToMatrix(cells.sparse.empty() ? cells.numbers : Densify(cells.sparse, 0).view());
  for (size_t i = 0; i < cells.codes.size(); ++i) {
    if (cells.codes[i] == 0) continue;
    const Cell cell = cells.At(i / cells.cols(), i % cells.cols());
    if (!cell.number && !cell.missing())
      Reject("the result has text, such as {}; ask for text, or write a .csv file",
             Quote(cell.text));
    numbers(i / cells.cols(), i % cells.cols()) = static_cast<float>(cell.number.value_or(NAN));
  }
  return numbers;
}

void RejectCell(std::string reason, size_t row, size_t column, std::span<const std::string> names,
                std::string_view problem) {
  RejectWith({std::move(reason),
              {{"row", std::to_string(row + 1)}, {"column", std::to_string(column + 1)}}},
             "row {}, column {}{}: {}", row + 1, column + 1,
             names.empty() ? "" : " (" + Quote(names[column]) + ")", problem);
}

}  // namespace rbm
