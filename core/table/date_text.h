#pragma once

// The spellings of dates and times. A moment is a number of seconds since 1970, or for a time
// without a date, since midnight.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace rbm {

// How a column writes its moments.
struct DateStyle {
  // One of DatePatterns(). It is empty for times without a date.
  std::string pattern{};
  // For strftime(): that pattern as the column pads it, with any time and zone.
  std::string format{};
  // Of that zone, in seconds east of UTC. Moments are by the clock there.
  int32_t utc_offset = 0;

  bool operator==(const DateStyle&) const = default;
};

// The ways to write a day, for strptime(). The first is that of ISO 8601.
std::span<const std::string_view> DatePatterns();

struct ParsedDate {
  // By the clock of the text's own zone. Fractions of a second are dropped.
  double seconds = 0;
  std::optional<int32_t> utc_offset{};
  // For strftime(): the text's day, and all that follows it.
  std::string day_format{};
  std::string rest_format{};
};

// The day must be written by the pattern, and may be followed by a time in any usual way.
std::optional<ParsedDate> ParseDate(std::string_view text, std::string_view pattern);

// In the column's own spelling, or in that of ISO 8601.
std::optional<double> ReadDate(std::string_view text, const DateStyle& style);
std::string WriteDate(double seconds, const DateStyle& style);

// Throws unless the style can be used.
void CheckDateStyle(const DateStyle& style);

}  // namespace rbm
