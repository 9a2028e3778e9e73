#pragma once

// The spellings of one cell of a table.

#include <optional>
#include <string>
#include <string_view>

namespace rbm {

// A currency or percent sign as it stands around a number, with any space between them.
struct NumberSign {
  std::string before{};
  std::string after{};

  bool empty() const { return before.empty() && after.empty(); }
  // The sign alone, wherever it stands.
  std::string Symbol() const;
  bool operator==(const NumberSign&) const = default;
};

// A number, with or without grouped thousands and a currency or percent sign, or true, false, yes
// or no in any letter case. 15% is 0.15.
std::optional<double> ParseNumber(std::string_view cell, char decimal_mark = '.');

// Of a cell that is a number. Empty if it has none.
NumberSign SignOf(std::string_view cell);
// A negative `decimals` writes as many as the number needs.
std::string WriteWithSign(double number, const NumberSign& sign, int decimals);

// Empty, or one of the usual ways to write "not available".
bool IsMissing(std::string_view cell);

// Without the spaces, tabs and no-break spaces at either end.
std::string_view Trimmed(std::string_view text);

// The same for texts that look the same: trimmed, with accents composed, every kind of space a
// plain one, and no invisible characters.
std::string Normalized(std::string_view text);

// Of ASCII letters only.
std::string LowerCase(std::string_view text);

}  // namespace rbm
