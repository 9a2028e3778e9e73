#include "core/table/date_text.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>

#include "core/base/error.h"

namespace rbm {
namespace {

// Nobody writes the month first between points.
constexpr auto kDatePatterns = std::to_array<std::string_view>(
    {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%Y%m%d",   "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y",
     "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y",  "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%Y",
     "%d-%b-%y", "%d%b%Y",   "%b %d, %Y", "%b %d %Y", "%Y-%m",    "%b %Y",    ""});

// Longer ones come first, since the others match their start.
constexpr auto kTimePatterns = std::to_array({"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M"});

std::string Formatted(const std::string& format, const std::tm& time) {
  std::array<char, 256> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format.c_str(), &time)};
}

// strptime() takes short numbers and either length of a month's name. This is the pattern with the
// choices that `written` shows.
std::string AsWritten(std::string format, const std::tm& time, std::string_view written) {
  const auto replace = [&](std::string_view from, std::string_view to) {
    if (const size_t at = format.find(from); at != format.npos) format.replace(at, from.size(), to);
  };
  if (time.tm_mon != 4 && written.find(Formatted("%B", time)) != written.npos) replace("%b", "%B");
  if (Formatted(format, time).size() <= written.size()) return format;
  for (const char* field : {"d", "m", "H", "I"})
    replace(std::string("%") + field, std::string("%-") + field);
  return format;
}

// Moves `at` past what the pattern matches.
bool Match(const char*& at, std::string_view pattern, std::tm& time) {
  std::tm parsed = time;
  const char* end = strptime(at, std::string(pattern).c_str(), &parsed);
  if (end == nullptr) return false;
  time = parsed;
  at = end;
  return true;
}

// Short spellings are also those of versions and codes, so they count only with all their digits.
bool IsPlausible(std::string_view pattern, std::string_view written, const std::tm& time) {
  using namespace std::chrono;
  const year_month_day date{year(time.tm_year + 1900), month(time.tm_mon + 1), day(time.tm_mday)};
  if (!date.ok() || time.tm_year < 1000 - 1900) return false;
  if (pattern == "%Y%m%d" && (time.tm_year < 0 || time.tm_year > 200)) return false;
  if (pattern == "%Y%m%d" || pattern == "%Y-%m" || pattern == "%d.%m.%y")
    return written == Formatted(std::string(pattern), time);
  return !pattern.ends_with("%y") || written.ends_with(Formatted("%y", time));
}

bool MatchTime(const char*& at, std::tm& time, ParsedDate& parsed) {
  const char* start = at;
  const auto* const pattern = std::ranges::find_if(
      kTimePatterns, [&](const char* candidate) { return Match(at, candidate, time); });
  if (pattern == kTimePatterns.end()) return false;
  parsed.rest_format += AsWritten(*pattern, time, {start, at});
  if (*at == '.' && std::string_view(*pattern).ends_with("%S")) {
    parsed.rest_format += *at++;
    for (; *at >= '0' && *at <= '9'; ++at) parsed.rest_format += '0';
  }
  start = at;
  if (Match(at, "%z", time) || Match(at, " UTC", time)) {
    parsed.utc_offset = static_cast<int32_t>(time.tm_gmtoff);
    parsed.rest_format.append(start, at);
  }
  return true;
}

}  // namespace

std::span<const std::string_view> DatePatterns() { return kDatePatterns; }

std::optional<ParsedDate> ParseDate(std::string_view text, std::string_view pattern) {
  constexpr size_t kShortest = 4;
  constexpr size_t kLongest = 48;
  if (text.size() < kShortest || text.size() > kLongest) return std::nullopt;
  const std::string terminated(text);
  const char* at = terminated.c_str();
  const char* const end = at + terminated.size();
  std::tm time{};
  time.tm_year = 70;
  time.tm_mday = 1;
  ParsedDate parsed;
  if (!pattern.empty()) {
    if (!Match(at, pattern, time) || !IsPlausible(pattern, {terminated.c_str(), at}, time))
      return std::nullopt;
    parsed.day_format = AsWritten(std::string(pattern), time, {terminated.c_str(), at});
    while (*at == ' ' || *at == 'T' || *at == ',') parsed.rest_format += *at++;
    if (at != end && parsed.rest_format.empty()) return std::nullopt;
  }
  if ((at != end || !parsed.rest_format.empty()) && !MatchTime(at, time, parsed))
    return std::nullopt;
  if (at != end) return std::nullopt;
  parsed.seconds = static_cast<double>(timegm(&time));
  return parsed;
}

std::optional<double> ReadDate(std::string_view text, const DateStyle& style) {
  std::optional<ParsedDate> parsed = ParseDate(text, style.pattern);
  if (!parsed && !style.pattern.empty()) parsed = ParseDate(text, kDatePatterns[0]);
  if (!parsed) return std::nullopt;
  return parsed->seconds + (style.utc_offset - parsed->utc_offset.value_or(style.utc_offset));
}

std::string WriteDate(double seconds, const DateStyle& style) {
  const auto whole = static_cast<std::time_t>(seconds);
  std::tm time{};
  gmtime_r(&whole, &time);
  return Formatted(style.format, time);
}

void CheckDateStyle(const DateStyle& style) {
  constexpr size_t kLongestFormat = 80;
  constexpr int32_t kLargestOffset = 100 * 3600;
  const auto is_plain = [](char c) { return c >= '\t' && c <= '~'; };
  if (std::ranges::count(kDatePatterns, style.pattern) == 0 || style.format.empty() ||
      style.format.size() > kLongestFormat || !std::ranges::all_of(style.format, is_plain) ||
      style.utc_offset < -kLargestOffset || style.utc_offset > kLargestOffset)
    Reject("its way to write dates is not known");
}

}  // namespace rbm
