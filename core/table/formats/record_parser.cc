#include "core/table/formats/record_parser.h"

#include <algorithm>

#include "core/base/error.h"

namespace rbm {
namespace {

constexpr size_t kMaxRecordBytes = size_t{32} << 20;

std::string_view Trim(std::string_view cell) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  while (cell.starts_with(' ') || cell.starts_with('\t') || cell.starts_with(kNoBreakSpace)) {
    cell.remove_prefix(cell.starts_with(kNoBreakSpace) ? 2 : 1);
  }
  while (cell.ends_with(' ') || cell.ends_with('\t') || cell.ends_with(kNoBreakSpace)) {
    cell.remove_suffix(cell.ends_with(kNoBreakSpace) ? 2 : 1);
  }
  return cell;
}

}  // namespace

RecordParser::RecordParser(char delimiter) : delimiter_(delimiter) {
  csv_init(&parser_, CSV_REPALL_NL);
  csv_set_delim(&parser_, delimiter);
  // libcsv grows its buffer by this much at a time.
  csv_set_blk_size(&parser_, size_t{1} << 20);
}

RecordParser::~RecordParser() { csv_free(&parser_); }

void RecordParser::Feed(std::string_view text) {
  open_bytes_ += text.size();
  if (csv_parse(&parser_, text.data(), text.size(), OnCell, OnLineEnd, this) != text.size()) {
    Reject("line {}: {}", line_, csv_strerror(csv_error(&parser_)));
  }
  if (open_bytes_ > kMaxRecordBytes) {
    Reject("line {} is past the limit of {} MiB; is a quote left open?", open_.line,
           kMaxRecordBytes >> 20);
  }
}

void RecordParser::Finish() {
  csv_set_opts(&parser_, CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser_, OnCell, OnLineEnd, this) != 0) {
    Reject("line {}, column {}: the quote is never closed", line_, open_.size() + 1);
  }
}

void RecordParser::OnCell(void* text, size_t size, void* self) {
  RecordParser& parser = *static_cast<RecordParser*>(self);
  const std::string_view cell = Trim({static_cast<const char*>(text), size});
  parser.after_return_ = false;
  parser.line_ += std::ranges::count(cell, '\n');
  if (cell.empty() && parser.delimiter_ == ' ') return;
  parser.open_.text += cell;
  parser.open_.ends.push_back(parser.open_.text.size());
}

void RecordParser::OnLineEnd(int terminator, void* self) {
  RecordParser& parser = *static_cast<RecordParser*>(self);
  if (terminator != '\n' || !parser.after_return_) ++parser.line_;
  parser.after_return_ = terminator == '\r';
  if (!parser.open_.text.empty()) parser.records_.push_back(parser.open_);
  parser.open_.line = parser.line_;
  parser.open_.text.clear();
  parser.open_.ends.clear();
  parser.open_bytes_ = 0;
}

}  // namespace rbm
