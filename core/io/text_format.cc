#include "core/io/text_format.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/io/cell_text.h"
#include "core/io/record_parser.h"
#include "core/io/text_layout.h"
#include "core/io/text_source.h"

namespace rbm {
namespace {

// Whether a file's start is enough to tell its layout from. Wide rows have to do with fewer lines.
bool ShowsLayout(size_t bytes, size_t lines) {
  return (bytes >= (256 << 10) && lines >= 50) || (bytes >= (4 << 20) && lines >= 4) ||
         bytes > (32 << 20);
}

class TextFormat : public TableFormat {
 public:
  TextFormat(ByteSource& source, const ReadOptions& options) : text_(source, options.encoding) {
    std::string start;
    bool whole = false;
    for (size_t lines = 0; !whole && !ShowsLayout(start.size(), lines);) {
      const std::string_view piece = text_.Read();
      whole = piece.empty();
      lines += std::ranges::count_if(piece, [](char c) { return c == '\n' || c == '\r'; });
      start += piece;
    }
    layout_ = DetectLayout(start, whole, options);
    shape_ = {layout_.columns, layout_.names};
    parser_.emplace(layout_.delimiter);
    parser_->Feed(start);
    if (shape_.columns == 0) {
      parser_->Finish();
      Reject("the file has no rows");
    }
    for (size_t i = 0; i < layout_.preamble && NextIsReady(); ++i) parser_->records().pop_front();
  }

  const TableShape& shape() const override { return shape_; }

  size_t Read(MatrixView rows) override {
    size_t count = 0;
    for (; count < rows.rows && NextIsReady(); ++count) {
      Convert(parser_->records().front(), rows.row(count));
      parser_->records().pop_front();
    }
    return count;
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

  void Convert(const Record& record, std::span<float> row) const {
    const size_t needed = layout_.skipped + layout_.columns;
    size_t cells = record.size();
    while (cells > needed && record[cells - 1].empty()) --cells;
    if (cells != needed) {
      Reject("line {} has {} cells, but the table has {} columns", record.line, cells, needed);
    }
    for (size_t c = 0; c < row.size(); ++c) {
      const std::string_view cell = record[layout_.skipped + c];
      const std::optional<double> number = ParseNumber(cell, layout_.decimal_mark);
      row[c] = static_cast<float>(number.value_or(NAN));
      if (std::isfinite(row[c])) continue;
      const std::string name = shape_.names.empty() ? "" : " (" + Quote(shape_.names[c]) + ")";
      Reject("line {}, column {}{}: {} is not a finite number", record.line,
             layout_.skipped + c + 1, name, cell.empty() ? "an empty cell" : Quote(cell));
    }
  }

  TextSource text_;
  TextLayout layout_;
  TableShape shape_;
  std::optional<RecordParser> parser_;
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<TableFormat> OpenText(ByteSource& source, const ReadOptions& options) {
  return std::make_unique<TextFormat>(source, options);
}

}  // namespace rbm
