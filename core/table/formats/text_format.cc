

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "core/table/cell_text.h"
#include "core/table/formats/csv_escape.h"
#include "core/table/formats/formats.h"
#include "core/table/formats/record_tests.h"
#include "core/table/formats/text_layout.h"
#include "core/table/formats/text_source.h"
#include "core/table/formats/totals.h"

namespace rbm {
namespace {

// Whether a file's start is enough to tell its layout from. Wide rows have to do with fewer lines.
bool ShowsLayout(size_t bytes, size_t lines) {
  return (bytes >= (256 << 10) && lines >= 50) || (bytes >= (4 << 20) && lines >= 4) ||
         bytes > (32 << 20);
}

// As 1.10 is, which a category tells from 1.1. A longer one is a measurement.
bool EndsInNeedlessZero(std::string_view number, char decimal_mark) {
  constexpr size_t kLongestCode = 8;
  const size_t mark = number.find(decimal_mark);
  return number.back() == '0' && mark != number.npos && mark + 2 < number.size() &&
         number.size() <= kLongestCode;
}

std::string WithDecimalPoint(std::string_view number) {
  std::string respelled(number);
  std::erase(respelled, '.');
  std::ranges::replace(respelled, ',', '.');
  return respelled;
}

// Lines of one sort that are no rows.
struct PassedOver {
  void Add(size_t line) {
    if (count++ == 0) first_line = line;
  }

  void Tell(std::string_view what, const ReadOptions& options) const {
    if (count == 0) return;
    options.on_note(fmt::format("line {} is {}, and is passed over{}", first_line, what,
                                count == 1 ? "" : fmt::format(", as are {} more", count - 1)));
  }

  size_t count = 0;
  size_t first_line = 0;
};

class TextFormat : public TableFormat {
 public:
  TextFormat(ByteSource& source, const ReadOptions& options)
      : text_(source, options.encoding), options_(options) {
    std::string start;
    bool whole = false;
    for (size_t lines = 0; !whole && !ShowsLayout(start.size(), lines);) {
      const std::string_view piece = text_.Read();
      whole = piece.empty();
      lines += std::ranges::count_if(piece, [](char c) { return c == '\n' || c == '\r'; });
      start += piece;
    }
    layout_ = DetectLayout(start, whole, options);
    shape_ = {.columns = layout_.columns,
              .names = layout_.names,
              .skipped = layout_.skipped,
              .has_text = layout_.has_text};
    keeps_spellings_ = layout_.has_text || options.may_have_categories;
    sums_ = ColumnSums(shape_.columns);
    parser_.emplace(layout_.delimiter);
    parser_->Feed(start);
    if (shape_.columns == 0) {
      parser_->Finish();
      Reject("the file has no rows");
    }
  }

  const TableShape& shape() const override { return shape_; }

  CellsView Read(size_t count, std::vector<size_t>& lines) override {
    count = TextRowsPerBlock(shape_.columns, count);
    if (cells_.rows() != count) cells_ = Cells(count, shape_.columns);
    cells_.ClearText();
    for (size_t bytes = 0; lines.size() < count && bytes < kBlockTextBytes && NextIsReady();) {
      Record& record = parser_->records().front();
      if (layout_.joined_bits) SplitBits(record);
      Convert(record, lines.size());
      lines.push_back(record.line);
      bytes += record.text.size();
      parser_->records().pop_front();
      ++rows_;
    }
    if (!lines.empty() && !NextIsReady()) Finish(lines);
    return cells_.view().Slice(0, lines.size());
  }

 private:
  // Whether there is another row, which is then the parser's first record.
  bool NextIsReady() {
    std::deque<Record>& records = parser_->records();
    while (true) {
      while (!records.empty() && IsNoRow(records.front())) records.pop_front();
      if (!records.empty() || ended_) return !records.empty();
      const std::string_view piece = text_.Read();
      ended_ = piece.empty();
      parser_->Feed(piece);
      if (ended_) parser_->Finish();
    }
  }

  bool IsNoRow(const Record& record) {
    if (record.line < layout_.first_line) return true;
    const bool is_comment = IsComment(record, layout_.width);
    const bool is_header = !is_comment && layout_.header && SameCells(record, *layout_.header);
    if (is_comment || is_header) (is_comment ? comments_ : headers_).Add(record.line);
    return is_comment || is_header;
  }

  // After the file's last row, which is the last of `lines`.
  void Finish(std::vector<size_t>& lines) {
    comments_.Tell("a comment", options_);
    headers_.Tell("the header again", options_);
    if (options_.ratings) return;
    if (sums_.AreTotals(cells_.view().Slice(lines.size() - 1, 1), rows_)) {
      options_.on_note(fmt::format("line {} holds the totals, and is passed over", lines.back()));
      if (line_of_total_ == lines.back()) line_of_total_ = 0;
      lines.pop_back();
    }
    if (line_of_total_ == 0) return;
    options_.on_note(
        fmt::format("line {} is taken as a row; if it holds totals, remove it", line_of_total_));
  }

  static void SplitBits(Record& record) {
    if (record.size() != 1) return;
    record.ends.resize(record.text.size());
    std::iota(record.ends.begin(), record.ends.end(), 1);
  }

  // A file that was joined on may have its columns in another order.
  void RefuseOtherHeader(const Record& record) const {
    if (!layout_.header || record.text.size() != layout_.header->text.size() ||
        shape_.columns == 1 || !IsText(record[layout_.skipped]))
      return;
    for (size_t c = 0; c < shape_.columns; ++c) {
      if (std::ranges::count(shape_.names, record[layout_.skipped + c]) == 0) return;
    }
    Reject("line {} is a header with the columns in another order; join the files by name",
           record.line);
  }

  void Convert(const Record& record, size_t row) {
    const char* marks = layout_.delimiter == ';' ? ".," : ",";
    if (!layout_.decimal_mark && std::strpbrk(record.text.c_str(), marks) != nullptr) {
      layout_.decimal_mark = DetectDecimalMark({&record, 1}, layout_.delimiter);
    }
    const size_t needed = layout_.skipped + layout_.columns;
    size_t cells = record.size();
    while (cells > needed && record[cells - 1].empty()) --cells;
    if (cells != needed)
      Reject("line {} has {} cells, but the table has {} columns", record.line, cells, needed);
    if (!options_.delimiter) CheckQuotes(record);
    RefuseOtherHeader(record);
    if (line_of_total_ == 0 &&
        (IsWordForTotal(record[0]) || (cells > 1 && IsWordForTotal(record[1]))))
      line_of_total_ = record.line;
    for (size_t c = 0; c < layout_.columns; ++c) Convert(record[layout_.skipped + c], row, c);
  }

  // Two stray quotes, such as marks for inches, would make one cell of all the rows between them.
  void CheckQuotes(const Record& record) const {
    if (record.text.find('\n') == std::string::npos || layout_.delimiter == ' ') return;
    for (size_t c = 0; c < record.size(); ++c) {
      const size_t breaks = std::ranges::count(record[c], '\n');
      const size_t delimiters = std::ranges::count(record[c], layout_.delimiter);
      if (delimiters < 2 || delimiters != breaks * (record.size() - 1)) continue;
      RejectWith(
          {"DELIMITER"},
          "line {}, column {}: a quote opens a cell that looks like {} more rows; correct it, or "
          "name the delimiter if it is one cell",
          record.line, c + 1, breaks);
    }
  }

  // Points in a column that the model does not read need not group thousands.
  bool IsBystander(size_t column, std::string_view text) const {
    if (shape_.names.empty() || options_.expected_names.empty() || text.find(',') != text.npos)
      return false;
    const std::string name = LowerCase(shape_.names[column]);
    return std::ranges::none_of(options_.expected_names,
                                [&](const std::string& own) { return LowerCase(own) == name; });
  }

  // Floats are much quicker to send, so a cell keeps its text only where a float would lose
  // something: a word, a sign, a leading zero, the digits of a long code, or what may tell
  // categories apart. Text that leaves here has a decimal point.
  void Convert(std::string_view text, size_t row, size_t column) {
    const char mark = layout_.decimal_mark.value_or('.');
    const std::optional<double> number = ParseNumber(text, mark);
    if (!options_.missing_words.empty() && IsMarked({number, text}, options_.missing_words))
      return cells_.Set(row, column, {});
    if (!number) {
      const bool is_hole =
          !options_.verbatim && !keeps_spellings_ && layout_.has_numbers[column] && IsMissing(text);
      return cells_.Set(row, column, {{}, is_hole ? "" : WithoutFormulaGuard(text)});
    }
    sums_.Add(column, *number);
    const bool spelled = options_.verbatim ||
                         (text.size() > 1 &&
                          ((text[0] == '0' && text.find(mark) == text.npos) ||
                           std::abs(*number) > 0x1p24 || text[0] >= 'A' || !SignOf(text).empty() ||
                           (keeps_spellings_ && EndsInNeedlessZero(text, mark))));
    if (!spelled) return cells_.Set(row, column, {number, {}});
    const bool respells = mark == ',' && !(options_.verbatim && IsBystander(column, text));
    cells_.Set(row, column, {number, respells ? WithDecimalPoint(text) : std::string(text)});
  }

  TextSource text_;
  ReadOptions options_;
  TextLayout layout_;
  Cells cells_;
  TableShape shape_;
  std::optional<RecordParser> parser_;
  bool ended_ = false;
  bool keeps_spellings_ = false;
  size_t rows_ = 0;
  ColumnSums sums_{0};
  PassedOver comments_;
  PassedOver headers_;
  // The first that begins with a word such as Total, or 0.
  size_t line_of_total_ = 0;
};

}  // namespace

std::unique_ptr<TableFormat> OpenText(ByteSource& source, const ReadOptions& options) {
  return std::make_unique<TextFormat>(source, options);
}

}  // namespace rbm
