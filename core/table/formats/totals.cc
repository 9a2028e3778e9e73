#include "core/table/formats/totals.h"

#include <algorithm>
#include <array>

#include "core/table/cell_text.h"

namespace rbm {

bool IsWordForTotal(std::string_view text) {
  if (text.ends_with(':')) text.remove_suffix(1);
  constexpr size_t kLongest = 11;
  return text.size() >= 3 && text.size() <= kLongest &&
         std::ranges::count(
             std::to_array<std::string_view>({"total", "totals", "grand total", "subtotal", "sum",
                                              "summe", "gesamt", "totale", "totaal"}),
             LowerCase(text)) != 0;
}

// Under a word such as Total, one column that adds up is enough, and its cells may be rounded.
// Otherwise all must add up exactly, and be too many to do so by chance.
bool ColumnSums::AreTotals(const CellsView& row, size_t rows) const {
  bool says_total = false;
  bool has_label = false;
  size_t numbers = 0;
  size_t near = 0;
  size_t exact = 0;
  for (size_t c = 0; c < columns_.size(); ++c) {
    const Cell cell = row.At(0, c);
    says_total |= IsWordForTotal(cell.text);
    has_label |= !cell.number && !cell.missing();
    if (!cell.number || cell.is_word() || columns_[c].largest == 0) continue;
    ++numbers;
    const double error = std::abs(columns_[c].total - 2 * *cell.number) / std::abs(*cell.number);
    near += error < 0.01 ? 1 : 0;
    exact += error < 1e-5 && columns_[c].latest_is_largest ? 1 : 0;
  }
  constexpr size_t kFewestRows = 4;
  constexpr size_t kRowsForOneColumn = 10;
  if (says_total) return near != 0 && rows >= 3;
  return exact == numbers && rows >= kFewestRows &&
         (exact >= 2 || (exact == 1 && has_label && rows >= kRowsForOneColumn));
}

}  // namespace rbm
