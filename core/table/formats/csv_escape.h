#pragma once

#include <string>
#include <string_view>

namespace rbm {

// Quotes text for a CSV file. An apostrophe goes before anything that a spreadsheet would run.
std::string EscapeCell(std::string_view text);

// Takes that apostrophe off again.
std::string_view WithoutFormulaGuard(std::string_view cell);

}  // namespace rbm
