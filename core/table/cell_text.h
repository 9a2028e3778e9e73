#pragma once

// The spellings of one cell of a table.

#include <optional>
#include <string>
#include <string_view>

namespace rbm {

// A number, with or without grouped thousands, or true, false, yes or no in any letter case.
std::optional<double> ParseNumber(std::string_view cell, char decimal_mark = '.');

// Empty, or one of the usual ways to write "not available".
bool IsMissing(std::string_view cell);

// Of ASCII letters only.
std::string LowerCase(std::string_view text);

}  // namespace rbm
