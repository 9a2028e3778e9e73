#include "core/table/formats/csv_escape.h"

#include <csv.h>

#include "core/table/cell_text.h"

namespace rbm {
namespace {

bool StartsFormula(std::string_view text) {
  const size_t first = text.find_first_not_of('\'');
  // A signed number is no formula, and nor is a lone dash, which is a gap in an alignment.
  if (text == "-" || ParseNumber(text)) return false;
  return first != text.npos && std::string_view("=+-@\t\r").find(text[first]) != text.npos;
}

}  // namespace

std::string EscapeCell(std::string_view text) {
  std::string guarded = (StartsFormula(text) ? "'" : "") + std::string(text);
  // A bare # might begin a comment.
  if (guarded.find_first_of(",;|\" \t\r\n") == guarded.npos && !guarded.starts_with('#'))
    return guarded;
  std::string quoted(csv_write(nullptr, 0, guarded.data(), guarded.size()), '\0');
  csv_write(quoted.data(), quoted.size(), guarded.data(), guarded.size());
  return quoted;
}

std::string_view WithoutFormulaGuard(std::string_view cell) {
  return cell.starts_with('\'') && StartsFormula(cell) ? cell.substr(1) : cell;
}

}  // namespace rbm
