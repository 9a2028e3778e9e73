#include "core/table/inference/type_rules.h"

#include "core/base/error.h"
#include "core/table/cell_text.h"
#include "core/table/inference/pixels.h"

namespace rbm {
namespace {

using enum ColumnType;

// Drawing bits keeps a fraction's signal only if it leans to the ends of [0, 1]. The variance over
// that of a bit with the same mean is 0.5 to 0.8 for pictures, and below 0.3 for measurements.
constexpr double kLeastLeaning = 0.4;
// So many columns of signed fractions are an embedding, whose relations are mostly linear.
constexpr size_t kNarrowestEmbedding = 64;
// More columns could not have even a few levels each.
constexpr size_t kMostNumericColumns = 16'384;

// Under these names even values that repeat are ids. The last two are PLINK's.
bool HasNameOfIds(const std::string& name) {
  const std::string lower = LowerCase(name);
  return std::ranges::count(
             std::to_array<std::string_view>(
                 {"id", "index", "idx", "row", "rowid", "uid", "uuid", "unnamed: 0", "fid", "iid"}),
             lower) != 0;
}

// A few codes and a word, such as 1, 2, 3 and "more", are categories. A word among measurements is
// more likely a slip.
bool MixIsCategorical(const ColumnSurvey& seen) {
  if (seen.texts() >= seen.numbers()) return true;
  return seen.whole() && seen.high() - seen.low() <= 20 && seen.texts() >= 2 &&
         20 * seen.texts() >= seen.numbers();
}

// Among numbers it may stand for a missing cell, or for 0.
bool HasOnlyPlaceholders(const ColumnSurvey& seen) {
  return !seen.texts_vary() && seen.numbers() != 0 && seen.Words().empty() &&
         std::ranges::count(
             std::to_array<std::string_view>({".",    "..",     "...",     "-",       "--",
                                              "---",  "\u2013", "\u2014",  "*",       "_",
                                              "none", "nil",    "missing", "unknown", "<na>",
                                              "n.a.", "\\n",    "#div/0!", "#value!", "#null!"}),
             LowerCase(Trimmed(seen.first_text()))) != 0;
}

bool IsWithin(const ColumnSurvey& seen, float scale) {
  return seen.texts() == 0 && seen.low() >= 0 && seen.high() <= scale;
}

// Whether the table is a matrix of chances, such as flattened pictures.
bool LeansToTheEnds(const std::vector<Candidate>& candidates) {
  double variances = 0;
  double of_bits = 0;
  for (const Candidate& candidate : candidates) {
    const ColumnSurvey& seen = candidate.seen;
    if (candidate.asked_by_name) continue;
    if (!IsWithin(seen, 1)) return false;
    if (seen.whole()) continue;
    variances += seen.Deviation() * seen.Deviation();
    of_bits += seen.Mean() * (1 - seen.Mean());
  }
  return variances >= kLeastLeaning * of_bits;
}

// What ChooseTypes() knows of the whole table.
struct Rules {
  ColumnType TypeOf(const Candidate& candidate, size_t index) const {
    if (candidate.asked_by_name) return *candidate.asked;
    const ColumnSurvey& seen = candidate.seen;
    if (candidate.cells() == 0 && picture)
      return candidate.asked == kGaussian ? kGaussian : kBinary;
    if (candidate.cells() == 0) return candidate.asked == kBinary ? kBinary : kIgnored;
    const std::string& name = candidate.column.name;
    if (seen.dates() != nullptr && seen.dates()->found() && !NamedAsId(name) && !picture)
      return candidate.asked.value_or(kDate);
    return seen.texts() == 0 ? TypeOfNumbers(candidate) : TypeOfText(candidate, index);
  }

  ColumnType TypeOfNumbers(const Candidate& candidate) const {
    const ColumnSurvey& seen = candidate.seen;
    const std::string& name = candidate.column.name;
    const bool in_scale = IsWithin(seen, scale);
    if (!in_scale && seen.whole() && !picture && seen.signs().empty()) {
      if (HasNameOfIds(name) || seen.CountsRows()) return kId;
      if (NamedAsId(name)) return candidate.asked ? kId : kCategorical;
    }
    if (candidate.asked) return *candidate.asked;
    if (!seen.signs().empty()) return kNumeric;
    if (seen.has_leading_zeros() && !(in_scale && scale != 1)) return kCategorical;
    return in_scale && (seen.whole() || fractions_are_chances) ? kBinary : kNumeric;
  }

  ColumnType TypeOfText(const Candidate& candidate, size_t index) const {
    const ColumnSurvey& seen = candidate.seen;
    const std::string& name = candidate.column.name;
    if (const std::string lower = LowerCase(name);
        lower == "id" || lower == "fid" || lower == "iid")
      return kId;
    // Such as ticket numbers, some of which have letters.
    const bool mixed_codes =
        seen.has_leading_zeros() || (seen.whole() && seen.texts_vary() && seen.texts() >= 5 &&
                                     10 * seen.texts() >= seen.numbers());
    if (candidate.asked || (MixIsCategorical(seen) && !HasOnlyPlaceholders(seen)) || mixed_codes ||
        NamedAsId(name))
      return candidate.asked.value_or(kCategorical);
    RejectCell("TEXT_AMONG_NUMBERS", seen.first_text_row(), index, head.names,
               Quote(seen.first_text()) +
                   " stands in a column of numbers; correct it, make it a missing marker, or make "
                   "the column categorical");
  }

  const TableHead& head;
  float scale;
  // Pixels are all features, whatever they look like.
  bool picture;
  bool fractions_are_chances;
};

void KeepGaussianWhereBetter(std::vector<Candidate>& candidates) {
  const auto is_numeric = [](const Candidate& one) {
    return one.column.type == kNumeric && !one.asked;
  };
  const auto is_coordinate = [&](const Candidate& one) {
    return is_numeric(one) && !one.seen.whole() && one.seen.low() < 0 && one.seen.high() > 0;
  };
  const size_t numeric = std::ranges::count_if(candidates, is_numeric);
  const size_t coordinates = std::ranges::count_if(candidates, is_coordinate);
  const bool embedding = coordinates >= kNarrowestEmbedding && 10 * coordinates >= 9 * numeric;
  for (Candidate& one : candidates) {
    if (is_numeric(one) && (numeric > kMostNumericColumns || embedding))
      one.column.type = !embedding && IsWithin(one.seen, 1) ? kBinary : kGaussian;
  }
}

void SettleDateStyle(Candidate& candidate, size_t index, std::optional<bool> day_first) {
  const DateSurvey* dates = candidate.seen.dates();
  const std::string& name = candidate.column.name;
  const std::string which =
      fmt::format("column {}{}", index + 1, name.empty() ? "" : " (" + Quote(name) + ")");
  if (dates == nullptr || !dates->found_any())
    Reject("{} has no dates or times in a spelling that is known, such as 2024-01-31", which);
  if (!dates->Ambiguity().empty() && !day_first) {
    RejectWith({"DATE_ORDER"},
               "{}: dates such as {} may have the day or the month first; say which", which,
               Quote(dates->Ambiguity()));
  }
  candidate.column.date_style = dates->Style(day_first.value_or(true));
}

}  // namespace

bool NamedAsId(const std::string& name) {
  if (HasNameOfIds(name)) return true;
  const std::string lower = LowerCase(name);
  for (const char mark : {'_', ' ', '-', '.'}) {
    if (lower.ends_with(mark + std::string("id")) || lower.starts_with(std::string("id") + mark))
      return true;
  }
  // As in customerId or PassengerID, but not PAID.
  return (name.ends_with("Id") || name.ends_with("ID")) && name.size() > 2 &&
         name[name.size() - 3] >= 'a';
}

void ChooseTypes(const Table& table, const ColumnOptions& options,
                 std::vector<Candidate>& candidates) {
  const bool picture = ArePixels(table.traits.image, candidates);
  const bool unnamed = !table.head.has_real_names();
  const Rules rules{table.head, options.scale.value_or(1), picture,
                    picture || options.scale || (unnamed && options.absent_is_missing) ||
                        (unnamed && LeansToTheEnds(candidates))};
  for (size_t c = 0; c < candidates.size(); ++c) {
    Candidate& candidate = candidates[c];
    if (candidate.column.frame_type == kDeclaredCategories && !candidate.asked_by_name &&
        (candidate.cells() != 0 || candidate.seen.missing_words() != nullptr)) {
      candidate.asked = kCategorical;
      candidate.asked_by_name = true;
    }
    candidate.column.type = rules.TypeOf(candidate, c);
    if (candidate.column.type == kDate) SettleDateStyle(candidate, c, options.day_first);
  }
  KeepGaussianWhereBetter(candidates);
}

}  // namespace rbm
