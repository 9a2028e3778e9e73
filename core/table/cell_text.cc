#include "core/table/cell_text.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <initializer_list>
#include <memory>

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

bool TakeMinus(std::string_view& number) {
  constexpr std::string_view kMinusSign = "\xe2\x88\x92";
  const size_t length = number.starts_with(kMinusSign) ? 3 : number.starts_with('-') ? 1 : 0;
  number.remove_prefix(length);
  return length != 0;
}

std::optional<double> ParseBare(std::string_view number, char decimal_mark) {
  const bool negative = TakeMinus(number);
  if (!negative && number.starts_with('+')) number.remove_prefix(1);
  if (number.starts_with('-')) return std::nullopt;

  std::optional<double> value;
  if (decimal_mark == '.') value = ParsePlain(number);
  if (!value && !number.empty() && number[0] < 'A')
    value = ParsePlain(Respell(number, decimal_mark));
  if (!value && decimal_mark != '.' && IsOneOf(number, {"inf", "infinity"})) value = INFINITY;
  return value && negative ? -*value : value;
}

// The length of the currency sign that the text begins with, or 0. Capitals may name the dollar, as
// in US$ and R$.
size_t CurrencyLength(std::string_view text) {
  for (size_t at = 0; at < std::min<size_t>(text.size(), 3); ++at) {
    if (text[at] == '$') return at + 1;
    if (text[at] < 'A' || text[at] > 'Z') break;
  }
  if (text.empty() || static_cast<uint8_t>(text[0]) < 0x80) return 0;
  int32_t character = 0;
  const auto length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()),
                                       static_cast<ssize_t>(text.size()), &character);
  return length > 0 && utf8proc_category(character) == UTF8PROC_CATEGORY_SC ? length : 0;
}

// A number with its sign taken off.
struct Amount {
  std::string_view before;
  std::string_view digits;
  std::string_view after;
  bool negative;
};

std::optional<Amount> SplitAmount(std::string_view cell) {
  // Accountants put a negative amount in brackets.
  const bool bracketed = cell.starts_with('(') && cell.ends_with(')');
  if (bracketed) cell = cell.substr(1, cell.size() - 2);
  const bool negative = bracketed || TakeMinus(cell);
  if (const size_t length = CurrencyLength(cell); length != 0) {
    const std::string_view digits = Trimmed(cell.substr(length));
    return Amount{{cell.data(), digits.data()}, digits, {}, negative};
  }
  if (cell.empty() || !(IsDigit(cell[0]) || cell[0] == '+' || cell[0] == '.')) return std::nullopt;
  const size_t end = cell.find_last_of("0123456789") + 1;
  const std::string_view sign = Trimmed(cell.substr(end));
  if (sign.empty() || (sign != "%" && CurrencyLength(sign) != sign.size())) return std::nullopt;
  return Amount{{}, cell.substr(0, end), cell.substr(end), negative};
}

int32_t Visible(int32_t character, void* /*context*/) {
  return utf8proc_category(character) == UTF8PROC_CATEGORY_ZS ? ' ' : character;
}

}  // namespace

std::string NumberSign::Symbol() const { return std::string(Trimmed(before + after)); }

std::optional<double> ParseNumber(std::string_view cell, char decimal_mark) {
  if (cell.empty()) return std::nullopt;
  // Most cells are short whole numbers, or words that show at once that they are no number.
  if (uint32_t whole = 0; IsDigit(cell[0]) && std::from_chars(cell.begin(), cell.end(), whole) ==
                                                  std::from_chars_result{cell.end(), {}})
    return whole;
  constexpr size_t kLongestWord = 8;
  if (cell[0] >= 'A' &&
      (cell.size() > kLongestWord || std::strchr("fintyFINTY", cell[0]) == nullptr) &&
      static_cast<uint8_t>(cell[0]) < 0x80 && CurrencyLength(cell) == 0)
    return std::nullopt;
  if (const std::optional<double> bare = ParseBare(cell, decimal_mark)) return bare;
  if (IsOneOf(cell, {"true", "yes"})) return 1;
  if (IsOneOf(cell, {"false", "no"})) return 0;
  const std::optional<Amount> amount = SplitAmount(cell);
  const std::optional<double> value =
      amount ? ParseBare(amount->digits, decimal_mark) : std::nullopt;
  if (!value || !std::isfinite(*value)) return std::nullopt;
  return (amount->negative ? -*value : *value) / (amount->after.ends_with('%') ? 100 : 1);
}

NumberSign SignOf(std::string_view cell) {
  if (cell.empty() || (IsDigit(cell.front()) && IsDigit(cell.back()))) return {};
  const std::optional<Amount> amount = SplitAmount(cell);
  return amount ? NumberSign{std::string(amount->before), std::string(amount->after)}
                : NumberSign();
}

std::string WriteWithSign(double number, const NumberSign& sign, int decimals) {
  const bool percent = sign.after.ends_with('%');
  const double size = std::abs(number) * (percent ? 100 : 1);
  // One decimal would be an odd price.
  const int places = percent ? std::max(decimals - 2, 0) : decimals == 1 ? 2 : decimals;
  return fmt::format(
      "{}{}{}{}", number < 0 ? "-" : "", sign.before,
      decimals < 0 ? fmt::format("{:.7g}", size) : fmt::format("{:.{}f}", size, places),
      sign.after);
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  while (text.starts_with(' ') || text.starts_with('\t') || text.starts_with(kNoBreakSpace))
    text.remove_prefix(text.starts_with(kNoBreakSpace) ? 2 : 1);
  while (text.ends_with(' ') || text.ends_with('\t') || text.ends_with(kNoBreakSpace))
    text.remove_suffix(text.ends_with(kNoBreakSpace) ? 2 : 1);
  return text;
}

std::string Normalized(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return static_cast<uint8_t>(c) < 0x80; }))
    return std::string(Trimmed(text));
  uint8_t* mapped = nullptr;
  const auto length = utf8proc_map_custom(
      reinterpret_cast<const uint8_t*>(text.data()), static_cast<ssize_t>(text.size()), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_IGNORE), Visible, nullptr);
  const std::unique_ptr<uint8_t, decltype(&std::free)> owner(mapped, std::free);
  if (length < 0) return std::string(text);
  return std::string(Trimmed({reinterpret_cast<const char*>(mapped), static_cast<size_t>(length)}));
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
