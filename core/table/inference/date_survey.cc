#include "core/table/inference/date_survey.h"

namespace rbm {
namespace {

// Only some dates show that a column leaves out zeros or spells out months, or have a time.
void KeepFullest(ParsedDate& kept, const ParsedDate& other) {
  const bool spells_months = (kept.day_format + other.day_format).find("%B") != std::string::npos;
  if (other.day_format.find("%-") != std::string::npos) kept.day_format = other.day_format;
  if (spells_months) std::ranges::replace(kept.day_format, 'b', 'B');
  if (other.rest_format.size() <= kept.rest_format.size()) return;
  kept.rest_format = other.rest_format;
  kept.utc_offset = other.utc_offset;
}

}  // namespace

bool DateSurvey::Add(const Cell& cell) {
  const std::string text = cell.Label();
  if (const std::optional<ParsedDate> parsed = ParseDate(text, DatePatterns()[0])) {
    KeepFullest(standard_ ? *standard_ : standard_.emplace(*parsed), *parsed);
    ++dates_;
    return true;
  }
  std::vector<Reading> fitting;
  for (const std::string_view pattern : DatePatterns()) {
    const auto earlier = std::ranges::find(readings_, pattern, &Reading::pattern);
    if (!readings_.empty() && earlier == readings_.end()) continue;
    const std::optional<ParsedDate> parsed = ParseDate(text, pattern);
    if (!parsed) continue;
    KeepFullest(
        fitting.emplace_back(readings_.empty() ? Reading{pattern, *parsed} : *earlier).fullest,
        *parsed);
  }
  if (fitting.empty()) {
    constexpr size_t kPatience = 3;
    // A number among dates shows that they are numbers too.
    others_ +=
        cell.number && !readings_.empty() && readings_[0].pattern == "%Y%m%d" ? SIZE_MAX / 64 : 1;
    return others_ <= kPatience + dates_ / 9;
  }
  if (readings_.empty()) example_ = text;
  readings_ = std::move(fitting);
  ++dates_;
  return true;
}

std::string DateSurvey::Ambiguity() const { return readings_.size() > 1 ? example_ : ""; }

DateStyle DateSurvey::Style(bool day_first) const {
  const Reading reading = readings_.empty() ? Reading{DatePatterns()[0], standard_.value()}
                          : day_first       ? readings_.front()
                                            : readings_.back();
  return {std::string(reading.pattern), reading.fullest.day_format + reading.fullest.rest_format,
          reading.fullest.utc_offset.value_or(0)};
}

}  // namespace rbm
