#include "core/table/formats/text_layout.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <unordered_set>

#include "core/base/error.h"
#include "core/table/cell_text.h"
#include "core/table/formats/csv_escape.h"
#include "core/table/formats/record_parser.h"

namespace rbm {
namespace {

using Records = std::span<const Record>;

bool IsNumber(std::string_view cell) { return ParseNumber(cell, '.') || ParseNumber(cell, ','); }
bool IsText(std::string_view cell) { return !IsNumber(cell) && !IsMissing(cell); }

template <typename Predicate>
size_t CountCells(const Record& record, Predicate predicate) {
  size_t count = 0;
  for (size_t c = 0; c < record.size(); ++c) count += predicate(record[c]) ? 1 : 0;
  return count;
}

// The file's start, cut at one delimiter.
struct Split {
  Split(std::string_view text, bool whole, char at) : delimiter(at) {
    RecordParser parser(delimiter);
    parser.Feed(text);
    if (whole) parser.Feed("\n");
    records.assign(std::move_iterator(parser.records().begin()),
                   std::move_iterator(parser.records().end()));
    std::map<size_t, size_t> rows_by_width;
    // Of equally common widths the last wins, since titles come first.
    for (const Record& record : records) {
      if (const size_t rows = ++rows_by_width[record.size()]; rows >= agreeing) {
        agreeing = rows;
        width = record.size();
      }
    }
  }

  bool EndsInNumbers() const { return CountCells(records.back(), IsText) == 0; }

  char delimiter;
  std::vector<Record> records;
  // The most common number of cells, and how many records have it.
  size_t width = 0;
  size_t agreeing = 0;
};

// The delimiter that most lines agree on wins. Commas and spaces also stand inside cells, so a tie
// goes to the others.
Split ChooseSplit(std::string_view text, bool whole) {
  std::optional<Split> best;
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    if (text.find(delimiter) == text.npos) continue;
    Split split(text, whole, delimiter);
    if (split.width >= 2 && (!best || split.agreeing > best->agreeing)) best = std::move(split);
  }
  if (best && (best->delimiter != ',' || best->EndsInNumbers())) return *std::move(best);
  Split spaced(text, whole, ' ');
  const bool regular =
      spaced.agreeing + 2 >= spaced.records.size() && 2 * spaced.agreeing > spaced.records.size();
  if (spaced.width >= 2 &&
      (spaced.EndsInNumbers() || (!best && regular && spaced.records[0].size() > 1)))
    return spaced;
  return best ? *std::move(best) : Split(text, whole, ',');
}

bool AllText(const Record& record) { return CountCells(record, IsText) == record.size(); }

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
  size_t new_names = 0;
  size_t recurring_names = 0;
  for (size_t c = 0; c < top.size(); ++c) {
    std::unordered_set<std::string_view> values;
    bool recurs = false;
    for (const Record& row : records.subspan(1)) {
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
  const size_t filled = CountCells(record, [](std::string_view cell) { return !cell.empty(); });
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

// The first of the opening records in which most of the names stand.
std::optional<size_t> FindNames(Records records, const std::vector<std::string>& names) {
  std::unordered_set<std::string> wanted;
  for (const std::string& name : names) wanted.insert(LowerCase(name));
  const auto is_wanted = [&](std::string_view cell) {
    return !IsNumber(cell) && wanted.contains(LowerCase(WithoutFormulaGuard(cell)));
  };
  for (size_t r = 0; r < std::min<size_t>(records.size(), 20) && !names.empty(); ++r) {
    const size_t named = CountCells(
        records[r], [&](std::string_view cell) { return wanted.contains(LowerCase(cell)); });
    // Names that are numbers count only if all are there, and rise as no row of data would.
    const bool all = named == names.size() && named > 1 &&
                     (CountCells(records[r], IsText) != 0 || NumbersRise(records[r]));
    if (all || 2 * CountCells(records[r], is_wanted) > names.size()) return r;
  }
  return std::nullopt;
}

// pandas calls columns 0, 1, 2... if they have no names. `first` is 1 after its index column.
bool CountsColumns(const Record& record, size_t first) {
  for (size_t c = first; c < record.size(); ++c) {
    if (record[c] != std::to_string(c - first)) return false;
  }
  return record.size() > first;
}

bool HasNumberedHeader(Records records) {
  const Record& top = records[0];
  if (top[0].empty()) {
    return CountsColumns(top, 1) && records.size() > 1 && records[1][0] == "0";
  }
  if (top.size() < 3 || !CountsColumns(top, 0)) return false;
  const size_t last = top.size() - 1;
  bool whole_numbers = true;
  bool as_large = false;
  for (const Record& row : records.subspan(1)) {
    const double value = row.size() > last ? ParseNumber(row[last]).value_or(0.5) : 0.5;
    whole_numbers &= value == std::floor(value);
    as_large |= value >= last;
  }
  if (whole_numbers && as_large) {
    RejectWith({"HEADER"}, "line {} may be column numbers or a row; say whether there is a header",
               top.line);
  }
  return records.size() > 1;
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
  for (size_t c = 0; c < top.size() && !above_numbers; ++c) {
    const auto count = [&](auto is) {
      return std::ranges::count_if(records.subspan(1),
                                   [&](const Record& row) { return c < row.size() && is(row[c]); });
    };
    above_numbers = IsText(top[c]) && count(IsNumber) > count(IsText);
  }
  const size_t texts = CountCells(top, IsText);
  const size_t numbers = CountCells(top, IsNumber);
  if (above_numbers && (texts > numbers || NumbersRise(top))) return true;
  // Either may be a row too: with a typing error, or with outliers.
  if (above_numbers || (NumbersRise(top) && NumbersStandApart(records))) {
    RejectWith({"HEADER"}, "line {} may hold names or a row; say whether there is a header",
               top.line);
  }
  return numbers == 0 && texts > 0 && NamesDoNotRecur(records);
}

bool IsEmptyColumn(Records records, size_t column) {
  return std::ranges::all_of(records, [&](const Record& record) {
    return column >= record.size() || record[column].empty();
  });
}

std::vector<std::string> NamesIn(const Record& header, const TextLayout& layout) {
  std::vector<std::string> names;
  for (size_t c = layout.skipped; c < layout.skipped + layout.columns; ++c) {
    std::string_view name = WithoutFormulaGuard(header[c]);
    // NumPy writes its header as a comment.
    if (c == 0 && name.starts_with("# ")) name.remove_prefix(2);
    names.emplace_back(name.empty() ? fmt::format("column {}", c + 1) : name);
  }
  return names;
}

}  // namespace

TextLayout DetectLayout(std::string_view start, bool whole, const ReadOptions& options) {
  const Split split =
      options.delimiter ? Split(start, whole, *options.delimiter) : ChooseSplit(start, whole);
  TextLayout layout{.delimiter = split.delimiter, .columns = split.width};
  Records records = split.records;
  if (records.empty()) return layout;
  std::optional<bool> known = options.header;
  if (const auto named = FindNames(records, options.expected_names); named && known != false) {
    records = records.subspan(*named);
    known = true;
  } else {
    while (records.size() > 1 && StartsWithTitle(records, split.width, options))
      records = records.subspan(1);
  }
  const Record& top = records[0];
  const bool numbered =
      known ? CountsColumns(top, top[0].empty() ? 1 : 0) : HasNumberedHeader(records);
  const bool header =
      known ? *known : numbered || (!HoldsCategories(top, options) && HasNamedHeader(records));
  if (header) layout.columns = top.size();

  // A delimiter at the end of each line adds no column.
  while (layout.columns > 1 && (header || layout.columns != options.expected_columns) &&
         IsEmptyColumn(records, layout.columns - 1)) {
    --layout.columns;
  }
  // pandas and R write row labels under an empty name.
  const bool reads_labels = options.verbatim && !numbered && !options.expected_names.empty();
  while (header && !reads_labels && layout.columns > 1 && top[layout.skipped].empty()) {
    ++layout.skipped;
    --layout.columns;
  }
  if (layout.columns > kMaxColumns) {
    Reject("{} columns are past the limit of {}", layout.columns, kMaxColumns);
  }
  if (header && !numbered) layout.names = NamesIn(top, layout);
  records = records.subspan(header ? 1 : 0);
  layout.preamble = split.records.size() - records.size();
  layout.decimal_mark =
      options.decimal_mark ? options.decimal_mark : DetectDecimalMark(records, layout.delimiter);
  return layout;
}

std::optional<char> DetectDecimalMark(std::span<const Record> rows, char delimiter) {
  size_t points = 0;
  size_t commas = 0;
  std::optional<std::pair<size_t, std::string_view>> doubtful;
  for (const Record& row : rows) {
    for (size_t c = 0; c < row.size(); ++c) {
      if (row[c].find_first_of(".,") == std::string_view::npos) continue;
      const bool by_point = ParseNumber(row[c], '.').has_value();
      const bool by_comma = ParseNumber(row[c], ',').has_value();
      // Only between semicolons is a point as likely to group thousands.
      const bool usual = delimiter != ';' && row[c].find(',') == std::string_view::npos;
      points += by_point && !by_comma ? 1 : 0;
      // Several points may as well be an address or a version.
      commas += by_comma && !by_point && row[c].find(',') != std::string_view::npos ? 1 : 0;
      if (by_point && by_comma && !usual && !doubtful) doubtful = {row.line, row[c]};
    }
  }
  if (points + commas != 0) return commas > points ? ',' : '.';
  if (!doubtful) return std::nullopt;
  RejectWith({"DECIMAL_MARK"}, "line {}: {} may have decimals or thousands; name the decimal mark",
             doubtful->first, Quote(doubtful->second));
}

}  // namespace rbm
