#pragma once

// The spellings of one cell of delimited text.

#include <optional>
#include <string>
#include <string_view>

namespace rbm {

// A number, with or without grouped thousands, or true, false, yes or no in any letter case.
std::optional<double> ParseNumber(std::string_view cell, char decimal_mark = '.');

// Empty, or one of the usual ways to write "not available".
bool IsMissing(std::string_view cell);

// Quotes text for a CSV file. An apostrophe goes before anything that a spreadsheet would run.
std::string EscapeCell(std::string_view text);

// Takes that apostrophe off again.
std::string_view WithoutFormulaGuard(std::string_view cell);

}  // namespace rbm
