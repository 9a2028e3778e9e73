#pragma once

// A date column's variables: first the levels of its moments, which carry a trend, and then those
// parts of the calendar that come round several times in the training rows.

#include <span>
#include <vector>

#include "core/base/random.h"
#include "core/table/number_levels.h"

namespace rbm {

inline constexpr double kSecondsInHour = 3600;
inline constexpr double kSecondsInDay = 24 * kSecondsInHour;

// The numbers are those of the API.
enum class DatePart { kMonth = 1, kWeekday = 2, kHour = 3 };

size_t LevelsOf(DatePart part);
// From 0: January, Monday and midnight.
size_t LevelAt(DatePart part, double seconds);

// What a column's training moments have in common.
struct Calendar {
  std::vector<DatePart> parts{};
  // From 1, if all are on the same day of a month. Otherwise 0.
  uint32_t day_of_month = 0;

  bool operator==(const Calendar&) const = default;
};

// `sample` has some of the moments that `trend` was cut from.
Calendar CalendarOf(const NumberLevels& trend, std::span<const double> sample);

// A moment in the trend's level that has the parts' levels, as far as one can be found.
double MomentWith(const NumberLevels& trend, size_t level, const Calendar& calendar,
                  std::span<const size_t> part_levels, RandomKey key);

}  // namespace rbm
