#include "core/table/formats/text_header.h"

#include <cmath>
#include <unordered_set>

#include "core/base/error.h"
#include "core/table/formats/csv_escape.h"

namespace rbm {
namespace {

bool HoldsCategories(const Record& record, const ReadOptions& options) {
  const size_t known = CountCells(record, [&](std::string_view cell) {
    return IsText(cell) &&
           options.known_categories.contains(std::string(WithoutFormulaGuard(cell)));
  });
  return known != 0 && 2 * known >= CountCells(record, IsText);
}

// Whether the first record's cells are new to most of the columns whose values recur, or to all
// columns if none does.
bool NamesDoNotRecur(Records records) {
  const Record& top = records[0];
  const auto is_copy = [&](const Record& row) { return SameCells(row, top); };
  // Where files were joined, the whole header comes again, but seldom.
  const bool joined =
      top.size() > 1 &&
      8 * static_cast<size_t>(std::ranges::count_if(records.subspan(1), is_copy)) <= records.size();
  size_t new_names = 0;
  size_t recurring_names = 0;
  for (size_t c = 0; c < top.size(); ++c) {
    std::unordered_set<std::string_view> values;
    bool recurs = false;
    for (const Record& row : records.subspan(1)) {
      if (joined && is_copy(row)) continue;
      if (c < row.size() && !row[c].empty()) recurs |= !values.insert(row[c]).second;
    }
    recurring_names += values.contains(top[c]) ? 1 : 0;
    new_names += recurs && !top[c].empty() && !values.contains(top[c]) ? 1 : 0;
  }
  return recurring_names == 0 || new_names > 2 * recurring_names;
}

// Whether one of the next few records is plainly a header: nothing but text, above numbers.
bool HeaderFollows(Records records, size_t width) {
  for (size_t r = 1; r + 1 < std::min<size_t>(records.size(), 20); ++r) {
    if (records[r].size() != width || !AllText(records[r])) continue;
    const Record& below = records[r + 1];
    for (size_t c = 0; c < below.size(); ++c) {
      const auto has_text = [c](const Record& row) { return c < row.size() && IsText(row[c]); };
      if (IsNumber(below[c]) && std::ranges::none_of(records.subspan(r + 1), has_text)) return true;
    }
    return false;
  }
  return false;
}

// Whether the first record is a title. A spreadsheet pads one with empty cells to the table's
// width.
bool StartsWithTitle(Records records, size_t width, const ReadOptions& options) {
  const Record& record = records[0];
  const size_t filled = CountCells(record, IsFilled);
  if (CountCells(record, IsText) == 0 || (record.size() >= width && filled == width)) return false;
  if (record.size() == width && record[0].empty()) return false;
  if (record.size() == width) {
    if (HoldsCategories(record, options)) return false;
    if (options.header != false && HeaderFollows(records, width)) return true;
    // Otherwise it may be a row with holes, unless it stands above numbers or names.
    const Records rest = records.subspan(1);
    const bool above_numbers =
        std::ranges::none_of(rest, [](const Record& row) { return IsText(row[0]); }) &&
        IsNumber(rest[0][0]);
    return filled == 1 &&
           (above_numbers ? width > 2
                          : options.header != false && AllText(rest[0]) && NamesDoNotRecur(rest));
  }
  if (filled == 1 || HeaderFollows(records, width)) return true;
  // With numbers it may be a ragged row, and with about as many names as columns a ragged header.
  const bool names = AllText(record) && filled > 1 && (filled + 1 == width || filled == width + 1);
  const bool prose = width == 1 || record[0].starts_with('#') ||
                     (record.size() > 1 && record[0].find(' ') != std::string_view::npos);
  return prose || (!names && CountCells(record, IsNumber) == 0);
}

// As years or wavelengths do in a header.
bool NumbersRise(const Record& record) {
  std::vector<double> numbers;
  for (size_t c = 0; c < record.size(); ++c) {
    if (const std::optional<double> number = ParseNumber(record[c])) numbers.push_back(*number);
  }
  return !numbers.empty() && numbers.back() > 1 &&
         std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end();
}

// The names that a model has for its columns.
class ExpectedNames {
 public:
  explicit ExpectedNames(const std::vector<std::string>& names) : count_(names.size()) {
    for (const std::string& name : names) folded_.insert(LowerCase(Normalized(name)));
  }

  bool AllIn(const Record& record) const {
    return count_ > 1 && CountCells(record, [&](auto cell) { return Has(cell); }) == count_;
  }

  // Names that are numbers count only if all are there, and rise as no row of data would.
  bool StandIn(const Record& record) const {
    if (count_ == 0) return false;
    const auto is_word = [&](std::string_view cell) { return !IsNumber(cell) && Has(cell); };
    return (AllIn(record) && (CountCells(record, IsText) != 0 || NumbersRise(record))) ||
           2 * CountCells(record, is_word) > count_;
  }

 private:
  bool Has(std::string_view cell) const {
    return folded_.contains(LowerCase(Normalized(WithoutFormulaGuard(cell))));
  }

  size_t count_;
  std::unordered_set<std::string> folded_;
};

// Whether the cells from `first` on are 0, 1, 2 and so on in some order, as pandas calls columns
// that have no names.
bool HoldsColumnNumbers(const Record& record, size_t first) {
  std::unordered_set<std::string_view> cells;
  for (size_t c = first; c < record.size(); ++c) cells.insert(record[c]);
  for (size_t c = first; c < record.size(); ++c) {
    if (!cells.contains(std::to_string(c - first))) return false;
  }
  return !cells.empty();
}

// Whether the columns below the first record could hold its numbers.
bool CouldBeARow(Records records) {
  const Record& top = records[0];
  for (size_t c = 0; c < top.size(); ++c) {
    const double own = ParseNumber(top[c]).value_or(0);
    bool as_large = own + 1 < top.size();
    for (const Record& row : records.subspan(1)) {
      if (c >= row.size() || IsMissing(row[c])) continue;
      const double value = ParseNumber(row[c]).value_or(0.5);
      if (value != std::floor(value)) return false;
      as_large |= value >= own;
    }
    if (!as_large) return false;
  }
  return true;
}

// `expected` says that the first record has the model's names.
bool HasNumberedHeader(Records records, bool expected) {
  const Record& top = records[0];
  if (records.size() == 1) return false;
  if (top[0].empty()) return HoldsColumnNumbers(top, 1) && (expected || records[1][0] == "0");
  if (!expected && (top.size() < 3 || !HoldsColumnNumbers(top, 0))) return false;
  if (!CouldBeARow(records)) return true;
  // Rows of ranks look the same, and seldom begin in order.
  if (!expected && !NumbersRise(top)) return false;
  RejectWith({"HEADER"}, "line {} may be column numbers or a row; say whether there is a header",
             top.line);
}

// Whether each number of the first record lies farther from its column than the column is wide.
bool NumbersStandApart(Records records) {
  constexpr size_t kEnoughRows = 10;
  const Record& top = records[0];
  if (records.size() <= kEnoughRows || CountCells(top, IsNumber) < 2) return false;
  for (size_t c = 0; c < top.size(); ++c) {
    const std::optional<double> number = ParseNumber(top[c]);
    double low = INFINITY;
    double high = -INFINITY;
    for (const Record& row : records.subspan(1)) {
      const double value = c < row.size() ? ParseNumber(row[c]).value_or(NAN) : NAN;
      low = std::fmin(low, value);
      high = std::fmax(high, value);
    }
    if (number && (low > high || (*number <= 2 * high - low && *number >= 2 * low - high)))
      return false;
  }
  return true;
}

// A header has text above a column of numbers. Above text, its names do not come up again.
bool HasNamedHeader(Records records) {
  const Record& top = records[0];
  bool above_numbers = false;
  size_t signed_names = 0;
  for (size_t c = 0; c < top.size(); ++c) {
    if (above_numbers && SignOf(top[c]).empty()) continue;
    const auto count = [&](auto is) {
      return std::ranges::count_if(records.subspan(1),
                                   [&](const Record& row) { return c < row.size() && is(row[c]); });
    };
    const auto has_sign = [](std::string_view cell) { return !SignOf(cell).empty(); };
    // A name such as 25% is no number, if those below it have no sign.
    const bool is_name = IsText(top[c]) || (has_sign(top[c]) && count(has_sign) == 0);
    signed_names += is_name && !IsText(top[c]) ? 1 : 0;
    above_numbers |= is_name && count(IsNumber) > count(IsText);
  }
  const size_t texts = CountCells(top, IsText) + signed_names;
  const size_t numbers = CountCells(top, IsNumber) - signed_names;
  if (above_numbers && (texts > numbers || NumbersRise(top))) return true;
  // Either may be a row too: with a typing error, or with outliers.
  if (above_numbers || (NumbersRise(top) && NumbersStandApart(records))) {
    RejectWith({"HEADER"}, "line {} may hold names or a row; say whether there is a header",
               top.line);
  }
  return numbers == 0 && texts > 0 && NamesDoNotRecur(records);
}

Record RecordOf(std::span<const std::string_view> cells, size_t line) {
  Record record{line};
  for (const std::string_view cell : cells) record.ends.push_back((record.text += cell).size());
  return record;
}

std::vector<std::string_view> CellsIn(const Record& record) {
  std::vector<std::string_view> cells(record.size());
  for (size_t c = 0; c < cells.size(); ++c) cells[c] = record[c];
  return cells;
}

// NumPy writes its header as a comment, which is the last above the rows. A lone # may also be the
// name of the first column.
std::optional<Record> NamesInComment(const Split& split, const ExpectedNames& expected) {
  const auto after = std::ranges::find_if(
      split.comments, [&](const Record& comment) { return comment.line > split.records[0].line; });
  if (after == split.comments.begin()) return std::nullopt;
  const Record& comment = after[-1];
  std::vector<std::string_view> cells = CellsIn(comment);
  if (cells[0] != "#") {
    cells[0] = Trimmed(cells[0].substr(1));
  } else if (split.delimiter == ' ' || cells.size() != split.width) {
    cells.erase(cells.begin());
  }
  Record names = RecordOf(cells, comment.line);
  if (cells.size() == 1 && split.width > 1) {
    // The header may have another delimiter than the rows.
    const Split words = ChooseSplit(cells[0], true);
    if (words.records.empty() || !expected.StandIn(words.records[0])) return std::nullopt;
    names = RecordOf(CellsIn(words.records[0]), comment.line);
  }
  const std::vector<std::string_view> all = CellsIn(names);
  const bool distinct = std::unordered_set(all.begin(), all.end()).size() == all.size();
  const bool is_prose = split.width == 1 && names.text.find(' ') != std::string::npos;
  if (names.size() != split.width || !distinct || is_prose) return std::nullopt;
  const bool fits = 2 * CountCells(names, IsText) > names.size() || expected.StandIn(names);
  return fits ? std::optional(names) : std::nullopt;
}

// R writes a name for each row, and none above those.
bool HasRowNames(Records records, size_t width) {
  const Record& top = records[0];
  const Records rows = records.subspan(1);
  if (top.size() + 1 != width || rows.empty() || !AllText(top)) return false;
  std::unordered_set<std::string_view> names;
  const auto is_named = [&](const Record& row) {
    const bool is_whole = row[0].find_first_not_of("0123456789") == std::string_view::npos;
    return row.size() == width && (is_whole || IsText(row[0])) && names.insert(row[0]).second;
  };
  return std::ranges::all_of(rows, is_named) &&
         std::ranges::any_of(rows, [&](const Record& row) { return IsFilled(row[width - 1]); });
}

}  // namespace

TextHeader FindHeader(const Split& split, const ReadOptions& options) {
  const ExpectedNames expected(options.expected_names);
  const std::optional<Record> commented = NamesInComment(split, expected);
  Records records = split.records;
  if (commented && expected.StandIn(*commented) && !expected.StandIn(records[0]) &&
      options.header != false)
    return {commented, records};

  std::optional<bool> known = options.header;
  constexpr size_t kMostTitles = 20;
  const Records opening = records.first(std::min(records.size(), kMostTitles));
  const auto named =
      std::ranges::find_if(opening, [&](const Record& record) { return expected.StandIn(record); });
  if (named != opening.end() && known != false) {
    records = records.subspan(named - opening.begin());
    known = true;
  } else {
    while (records.size() > 1 && StartsWithTitle(records, split.width, options))
      records = records.subspan(1);
  }
  const Record& top = records[0];
  if (known != false && HasRowNames(records, split.width) && top.size() > 1) {
    std::vector<std::string_view> cells = CellsIn(top);
    cells.insert(cells.begin(), "");
    options.on_note("the header is one name short, so the first column is taken for R's row names");
    return {RecordOf(cells, top.line), records.subspan(1)};
  }
  if (known == false) return {std::nullopt, records};
  if (known == true && commented && CountCells(top, IsText) == 0 && named == opening.end())
    return {commented, records};
  const bool may_be_numbered = !options.ratings || NumbersRise(top);
  const bool found = known ||
                     (may_be_numbered && HasNumberedHeader(records, expected.AllIn(top))) ||
                     (!HoldsCategories(top, options) && HasNamedHeader(records));
  return found ? TextHeader{top, records.subspan(1)} : TextHeader{commented, records};
}

}  // namespace rbm
