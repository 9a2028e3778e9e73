#include "core/table/formats/text_layout.h"

#include "core/base/error.h"
#include "core/table/formats/csv_escape.h"
#include "core/table/formats/text_header.h"

namespace rbm {
namespace {

bool IsEmptyColumn(Records records, size_t column) {
  return std::ranges::all_of(records, [&](const Record& record) {
    return column >= record.size() || record[column].empty();
  });
}

std::vector<std::string> NamesIn(const Record& header, const TextLayout& layout) {
  std::vector<std::string> names;
  for (size_t c = layout.skipped; c < layout.skipped + layout.columns; ++c) {
    const std::string_view name = WithoutFormulaGuard(header[c]);
    names.emplace_back(name.empty() ? fmt::format("column {}", c + 1) : name);
  }
  return names;
}

// Shorter words may well be numbers or codes.
bool HoldsJoinedBits(Records rows) {
  constexpr size_t kFewestBits = 4;
  const size_t length = rows[0].text.size();
  return length >= kFewestBits && std::ranges::all_of(rows, [&](const Record& row) {
           return row.size() == 1 && row.text.size() == length &&
                  row.text.find_first_not_of("01") == std::string::npos;
         });
}

void NoteKindsOfCells(Records rows, TextLayout& layout) {
  layout.has_numbers.assign(layout.columns, false);
  for (const Record& row : rows) {
    for (size_t c = 0; c < layout.columns && layout.skipped + c < row.size(); ++c) {
      const std::string_view cell = row[layout.skipped + c];
      const bool is_number = IsNumber(cell);
      if (is_number) layout.has_numbers[c] = true;
      layout.has_text |= !is_number && !IsMissing(cell);
    }
  }
}

Split SplitFor(std::string_view start, bool whole, const ReadOptions& options) {
  if (options.delimiter) return {start, whole, *options.delimiter};
  Split usual = ChooseSplit(start, whole);
  if (!options.ratings || start.find("::") == start.npos) return usual;
  Split at_colons(start, whole, kTwoColons);
  const bool fits = at_colons.width >= 2 &&
                    (usual.width < 2 || at_colons.agreeing > usual.agreeing ||
                     (at_colons.agreeing == usual.agreeing && at_colons.width > usual.width));
  return fits ? std::move(at_colons) : std::move(usual);
}

}  // namespace

TextLayout DetectLayout(std::string_view start, bool whole, const ReadOptions& options) {
  const Split split = SplitFor(start, whole, options);
  TextLayout layout{.delimiter = split.delimiter, .width = split.width};
  if (split.records.empty()) return layout;
  const auto [header, rows] = FindHeader(split, options);
  layout.first_line = rows.empty() ? split.records.back().line + 1 : rows[0].line;
  layout.columns = header ? header->size() : split.width;
  layout.joined_bits =
      !header && !options.delimiter && options.expected_columns != 1 && HoldsJoinedBits(rows);
  if (layout.joined_bits) layout.columns = rows[0].text.size();

  // A delimiter at the end of each line adds no column.
  while (layout.columns > (options.ratings ? 3 : 1) && !layout.joined_bits &&
         (header ? (*header)[layout.columns - 1].empty()
                 : layout.columns != options.expected_columns) &&
         IsEmptyColumn(rows, layout.columns - 1)) {
    --layout.columns;
  }
  // pandas and R write row labels under an empty name.
  const bool reads_labels = options.verbatim && !options.expected_names.empty();
  while (header && !reads_labels && layout.columns > 1 && (*header)[layout.skipped].empty()) {
    ++layout.skipped;
    --layout.columns;
  }
  if (layout.columns > kMaxColumns) {
    Reject("{} columns are past the limit of {}", layout.columns, kMaxColumns);
  }
  if (header) layout.names = NamesIn(*header, layout);
  NoteKindsOfCells(rows, layout);
  if (header && (CountCells(*header, IsText) != 0 ? layout.columns > 1 || layout.has_numbers[0]
                                                  : !options.header))
    layout.header = header;
  layout.decimal_mark =
      options.decimal_mark ? options.decimal_mark : DetectDecimalMark(rows, layout.delimiter);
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
