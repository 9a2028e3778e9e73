#include "core/table/cell_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>

namespace rbm {
namespace {

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

bool IsOneOf(std::string_view cell, std::initializer_list<std::string_view> lower_case_words) {
  const auto same = [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a + 'a' - 'A' : a) == b; };
  return std::ranges::any_of(lower_case_words, [&](std::string_view word) {
    return std::ranges::equal(cell, word, same);
  });
}

std::optional<double> ParsePlain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || std::isnan(value)) return std::nullopt;
  return value;
}

// Rewrites "1.234,5" or "1 234,5" as "1234.5". Returns nothing unless the thousands are in groups
// of three.
std::string Respell(std::string_view number, char decimal_mark) {
  const size_t point = std::min(number.find(decimal_mark), number.size());
  std::string_view whole = number.substr(0, point);
  std::string plain;
  // The last two are no-break spaces.
  for (const std::string_view mark :
       {decimal_mark == '.' ? "," : ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf"}) {
    const size_t first = whole.find(mark);
    if (first == whole.npos) continue;
    if (first == 0 || first > 3 || whole[0] == '0') return "";
    plain = whole.substr(0, first);
    for (whole.remove_prefix(first); !whole.empty(); whole.remove_prefix(mark.size() + 3)) {
      if (!whole.starts_with(mark) || whole.size() < mark.size() + 3) return "";
      plain += whole.substr(mark.size(), 3);
    }
    if (!std::ranges::all_of(plain, IsDigit)) return "";
  }
  plain += whole;
  if (point < number.size()) plain.append(".").append(number.substr(point + 1));
  return plain;
}

}  // namespace

std::optional<double> ParseNumber(std::string_view cell, char decimal_mark) {
  if (cell.size() == 1 && IsDigit(cell[0])) return cell[0] - '0';
  constexpr std::string_view kMinusSign = "\xe2\x88\x92";
  const bool negative = cell.starts_with('-') || cell.starts_with(kMinusSign);
  std::string_view number = cell;
  if (negative || cell.starts_with('+')) number.remove_prefix(cell.starts_with(kMinusSign) ? 3 : 1);
  if (number.starts_with('-')) return std::nullopt;

  std::optional<double> value;
  if (decimal_mark == '.') value = ParsePlain(number);
  if (!value && !number.empty() && number[0] < 'A')
    value = ParsePlain(Respell(number, decimal_mark));
  if (!value && decimal_mark != '.' && IsOneOf(number, {"inf", "infinity"})) value = INFINITY;
  if (value) return negative ? -*value : *value;
  if (IsOneOf(cell, {"true", "yes"})) return 1;
  if (IsOneOf(cell, {"false", "no"})) return 0;
  return std::nullopt;
}

bool IsMissing(std::string_view cell) {
  return IsOneOf(cell, {"", "na", "nan", "n/a", "#n/a", "null", "?"});
}

std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c);
  return lower;
}

}  // namespace rbm
