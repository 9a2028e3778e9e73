

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/base/error.h"
#include "core/table/cell_text.h"
#include "core/table/formats/csv_escape.h"
#include "core/table/formats/formats.h"
#include "core/table/formats/record_parser.h"
#include "core/table/formats/text_layout.h"
#include "core/table/formats/text_source.h"

namespace rbm {
namespace {

// Whether a file's start is enough to tell its layout from. Wide rows have to do with fewer lines.
bool ShowsLayout(size_t bytes, size_t lines) {
  return (bytes >= (256 << 10) && lines >= 50) || (bytes >= (4 << 20) && lines >= 4) ||
         bytes > (32 << 20);
}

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
    shape_ = {.columns = layout_.columns, .names = layout_.names, .skipped = layout_.skipped};
    parser_.emplace(layout_.delimiter);
    parser_->Feed(start);
    if (shape_.columns == 0) {
      parser_->Finish();
      Reject("the file has no rows");
    }
    for (size_t i = 0; i < layout_.preamble && NextIsReady(); ++i) parser_->records().pop_front();
  }

  const TableShape& shape() const override { return shape_; }

  CellsView Read(size_t count, std::vector<size_t>& lines) override {
    count = std::clamp<size_t>(kBlockTextBytes / sizeof(std::string) / shape_.columns, 1, count);
    if (cells_.rows() != count) cells_ = Cells(count, shape_.columns);
    cells_.ClearText();
    for (size_t bytes = 0; lines.size() < count && bytes < kBlockTextBytes && NextIsReady();) {
      const Record& record = parser_->records().front();
      Convert(record, lines.size());
      lines.push_back(record.line);
      bytes += record.text.size();
      parser_->records().pop_front();
    }
    return cells_.view().Slice(0, lines.size());
  }

 private:
  bool NextIsReady() {
    while (parser_->records().empty() && !ended_) {
      const std::string_view piece = text_.Read();
      ended_ = piece.empty();
      parser_->Feed(piece);
      if (ended_) parser_->Finish();
    }
    return !parser_->records().empty();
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

  // A number keeps its text only where a float would lose something: a word, a leading zero, or
  // the digits of a long code. Text that leaves here has a decimal point.
  void Convert(std::string_view text, size_t row, size_t column) {
    const std::optional<double> number = ParseNumber(text, layout_.decimal_mark.value_or('.'));
    if (IsMarked({number, text}, options_.missing_words)) return cells_.Set(row, column, {});
    if (!number) {
      return cells_.Set(
          row, column,
          {{}, IsMissing(text) && !options_.verbatim ? "" : WithoutFormulaGuard(text)});
    }
    const bool code = text.size() > 1 && (text[0] == '0' || std::abs(*number) > 0x1p24);
    if (!code && text[0] < 'A' && !options_.verbatim) return cells_.Set(row, column, {number, {}});

    if (text.find_first_of(".,") == text.npos ||
        (options_.verbatim && (layout_.decimal_mark != ',' || IsBystander(column, text)))) {
      cells_.Set(row, column, {number, text});
    } else if (options_.verbatim || std::abs(*number) > 0x1p24) {
      cells_.Set(row, column, {number, fmt::format("{}", *number)});
    } else {
      cells_.Set(row, column, {number, {}});
    }
  }

  TextSource text_;
  ReadOptions options_;
  TextLayout layout_;
  Cells cells_;
  TableShape shape_;
  std::optional<RecordParser> parser_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<TableFormat> OpenText(ByteSource& source, const ReadOptions& options) {
  return std::make_unique<TextFormat>(source, options);
}

}  // namespace rbm
