#include <charconv>
#include <cmath>

#include "core/table/cell_text.h"
#include "core/table/formats/formats.h"
#include "core/table/formats/line_source.h"

namespace rbm {
namespace {

struct Entry {
  uint64_t index = 0;
  float value = 0;
};

// Takes the next word off the text.
std::string_view TakeWord(std::string_view& text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  const auto begin = std::ranges::find_if_not(text, is_space);
  const auto end = std::find_if(begin, text.end(), is_space);
  text = {end, text.end()};
  return {begin, end};
}

std::optional<Entry> ParseEntry(std::string_view word) {
  Entry entry;
  const auto [colon, error] = std::from_chars(word.begin(), word.end(), entry.index);
  if (error != std::errc() || colon == word.end() || *colon != ':') return std::nullopt;
  const std::string_view value(colon + 1, word.end());
  const std::optional<double> number = ParseNumber(value);
  if (!number && (value.empty() || !IsMissing(value))) return std::nullopt;
  entry.value = static_cast<float>(number.value_or(NAN));
  return entry;
}

// Without its comment, its label and its query id. Nothing if it is no row.
std::optional<std::string_view> EntriesOf(std::string_view line) {
  line = line.substr(0, line.find('#'));
  std::string_view rest = line;
  std::string_view word = TakeWord(rest);
  if (word.empty()) return std::nullopt;
  if (word.find(':') == word.npos) {
    line = rest;
    word = TakeWord(rest);
  }
  return word.starts_with("qid:") ? rest : line;
}

bool HoldsCounts(std::string_view line) {
  if (line.find_first_not_of("0123456789 \t") != line.npos) return false;
  size_t words = 0;
  while (!TakeWord(line).empty()) ++words;
  return words == 2 || words == 3;
}

class Rows {
 public:
  Rows(ByteSource& source, const ReadOptions& options) : lines_(source, options.encoding) {}

  size_t line() const { return lines_.number(); }
  // What a comment so far has said, as scikit-learn's do.
  std::optional<bool> said_zero_based() const { return said_zero_based_; }
  // By rising index.
  const std::vector<Entry>& entries() const { return entries_; }

  bool Next() {
    std::optional<std::string_view> text;
    while (!text) {
      const std::optional<std::string_view> whole = lines_.Next();
      if (!whole) return false;
      if (whole->starts_with("# Column indices are "))
        said_zero_based_ = whole->ends_with("zero-based");
      if (line() == 1 && HoldsCounts(*whole)) {
        Reject(
            "line 1 has the counts of rows and columns, as in the extreme classification format; "
            "remove it to get LIBSVM");
      }
      text = EntriesOf(*whole);
    }
    entries_.clear();
    for (std::string_view word = TakeWord(*text); !word.empty(); word = TakeWord(*text)) {
      const std::optional<Entry> entry = ParseEntry(word);
      if (!entry) Reject("line {}: {} is not index:value", line(), Quote(word));
      entries_.push_back(*entry);
    }
    std::ranges::sort(entries_, {}, &Entry::index);
    if (const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::index);
        twice != entries_.end()) {
      Reject("line {} has the index {} twice", line(), twice->index);
    }
    return true;
  }

 private:
  LineSource lines_;
  std::vector<Entry> entries_;
  std::optional<bool> said_zero_based_;
};

// Finds the width and the base of the indices, by a pass over the file if need be.
TableShape ShapeOf(ByteSource& source, const ReadOptions& options) {
  const size_t expected = options.expected_columns;
  if (expected != 0 && options.zero_based)
    return {.columns = expected, .sparse = true, .zero_based = options.zero_based};
  source.PrepareToRewind();
  Rows rows(source, options);
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  while (rows.Next()) {
    if (rows.entries().empty()) continue;
    lowest = std::min(lowest, rows.entries().front().index);
    highest = std::max(highest, rows.entries().back().index);
    if (highest > kMaxColumns)
      Reject("line {}: the index {} is past the limit of {} columns", rows.line(), highest,
             kMaxColumns);
  }
  source.Rewind();
  std::optional<bool> zero_based = options.zero_based ? options.zero_based : rows.said_zero_based();
  if (!zero_based && lowest == 0) zero_based = true;
  if (!zero_based && expected != 0 && highest < expected) {
    RejectWith({"INDEX_BASE"},
               "no index is 0 or {}, so they may count the model's columns from 0, as "
               "scikit-learn's do, or from 1; say which",
               expected);
  }
  if (!zero_based && expected == 0) {
    options.on_note(
        "no index is 0, so they are taken to count from 1; if they count from 0, as scikit-learn's "
        "do, pass --zero-based");
  }
  const size_t found = std::max<size_t>(1, highest + (zero_based == true ? 1 : 0));
  return {.columns = expected != 0 ? expected : found,
          .sparse = true,
          .zero_based = zero_based.value_or(false)};
}

class LibsvmFormat : public TableFormat {
 public:
  LibsvmFormat(TableShape shape, ByteSource& source, const ReadOptions& options)
      : shape_(std::move(shape)), rows_(source, options) {}

  const TableShape& shape() const override { return shape_; }

  CellsView Read(size_t count, std::vector<size_t>& lines) override {
    offsets_ = {0};
    indices_.clear();
    values_.clear();
    const uint64_t first = shape_.zero_based == true ? 0 : 1;
    while (lines.size() < count && 8 * indices_.size() < kBlockTextBytes && rows_.Next()) {
      for (const Entry& entry : rows_.entries()) {
        if (entry.index < first)
          RejectWith({"INDEX_BASE"},
                     "line {} has the index 0, but indices start at 1; say that they start at 0",
                     rows_.line());
        if (entry.index - first >= shape_.columns) {
          Reject("line {}: the index {} is past the model's {} columns", rows_.line(), entry.index,
                 shape_.columns);
        }
        indices_.push_back(entry.index - first);
        values_.push_back(entry.value);
      }
      offsets_.push_back(indices_.size());
      lines.push_back(rows_.line());
    }
    if (std::ranges::all_of(values_, [](float value) { return value == 1; })) values_.clear();
    return {.sparse = {shape_.columns, offsets_, indices_, values_}};
  }

 private:
  TableShape shape_;
  Rows rows_;
  std::vector<uint32_t> offsets_;
  std::vector<uint32_t> indices_;
  std::vector<float> values_;
};

}  // namespace

// The first line that has more than a label decides. A bare time of day is no row.
bool IsLibsvm(std::string_view start) {
  for (bool first_line = true; !start.empty();) {
    const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
    start.remove_prefix(std::min(start.size(), line.size() + 1));
    if (std::exchange(first_line, false) && HoldsCounts(line)) continue;
    std::string_view entries = EntriesOf(line).value_or("");
    const bool labelled = entries.data() != line.data();
    const std::string_view first = TakeWord(entries);
    if (!first.empty()) return ParseEntry(first) && (labelled || ParseEntry(TakeWord(entries)));
    std::string_view rest = line;
    const std::string_view label = TakeWord(rest);
    if (std::ranges::any_of(label, [](char c) { return c >= 'A'; }) &&
        label.find('#') == label.npos)
      return false;
  }
  return false;
}

std::unique_ptr<TableFormat> OpenLibsvm(ByteSource& source, const ReadOptions& options) {
  return std::make_unique<LibsvmFormat>(ShapeOf(source, options), source, options);
}

}  // namespace rbm
