#include "core/table/date_parts.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/base/error.h"

namespace rbm {
namespace {

std::chrono::sys_days DayOf(double seconds) {
  return std::chrono::sys_days(std::chrono::days(std::lround(std::floor(seconds / kSecondsInDay))));
}

uint32_t DayOfMonth(double seconds) {
  return static_cast<unsigned>(std::chrono::year_month_day(DayOf(seconds)).day());
}

// A shorter table has each level of the part at most once, so the trend already tells it.
double ShortestSpanFor(DatePart part) {
  return kSecondsInDay * (part == DatePart::kMonth ? 400 : part == DatePart::kWeekday ? 14 : 2);
}

}  // namespace

size_t LevelsOf(DatePart part) {
  switch (part) {
    case DatePart::kMonth:
      return 12;
    case DatePart::kWeekday:
      return 7;
    case DatePart::kHour:
      return 24;
  }
  Reject("a part of its dates is not known");
}

size_t LevelAt(DatePart part, double seconds) {
  if (part == DatePart::kWeekday) return std::chrono::weekday(DayOf(seconds)).iso_encoding() - 1;
  if (part == DatePart::kMonth)
    return static_cast<unsigned>(std::chrono::year_month_day(DayOf(seconds)).month()) - 1;
  return static_cast<size_t>(seconds / kSecondsInHour - 24 * std::floor(seconds / kSecondsInDay));
}

Calendar CalendarOf(const NumberLevels& trend, std::span<const double> sample) {
  const auto varies = [&](const auto& of) {
    return std::ranges::any_of(sample, [&](double moment) { return of(moment) != of(sample[0]); });
  };
  Calendar calendar;
  if (sample.empty()) return calendar;
  if (!varies(DayOfMonth)) calendar.day_of_month = DayOfMonth(sample[0]);
  const double span = trend.list.back().high - trend.list.front().low;
  for (const DatePart part : {DatePart::kMonth, DatePart::kWeekday, DatePart::kHour}) {
    const bool by_chance = part == DatePart::kWeekday && calendar.day_of_month != 0;
    if (span >= ShortestSpanFor(part) && !by_chance &&
        varies([&](double moment) { return LevelAt(part, moment); }))
      calendar.parts.push_back(part);
  }
  return calendar;
}

double MomentWith(const NumberLevels& trend, size_t level, const Calendar& calendar,
                  std::span<const size_t> part_levels, RandomKey key) {
  // Enough to find a month and a weekday, or a month and its first day, in a level of years.
  constexpr size_t kMostTries = 1500;
  const Level& range = trend.list[level];
  const size_t tries =
      std::min<double>(kMostTries, 8 + 4 * (range.high - range.low) / kSecondsInDay);
  double best = range.low;
  size_t fewest_misses = SIZE_MAX;
  for (size_t attempt = 0; attempt < tries && fewest_misses != 0; ++attempt) {
    double moment = trend.Draw(level, key.With(attempt).Uniform());
    if (calendar.day_of_month != 0 && DayOfMonth(moment) != calendar.day_of_month) continue;
    size_t misses = 0;
    for (size_t p = 0; p < calendar.parts.size(); ++p) {
      const double ahead = 1.0 * part_levels[p] - LevelAt(calendar.parts[p], moment);
      const double moved = moment + ahead * kSecondsInHour;
      if (calendar.parts[p] == DatePart::kHour && trend.Nearest(moved) == moved) {
        moment = moved;
      } else if (ahead != 0) {
        ++misses;
      }
    }
    if (misses < fewest_misses) std::tie(best, fewest_misses) = std::pair(moment, misses);
  }
  return best;
}

}  // namespace rbm
