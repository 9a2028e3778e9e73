#include "core/table/formats/record_parser.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/table/cell_text.h"

namespace rbm {
namespace {

constexpr size_t kMaxRecordBytes = size_t{32} << 20;

}  // namespace

RecordParser::RecordParser(char delimiter) : delimiter_(delimiter) {
  csv_init(&parser_, CSV_REPALL_NL);
  csv_set_delim(&parser_, delimiter);
  // libcsv grows its buffer by this much at a time.
  csv_set_blk_size(&parser_, size_t{1} << 20);
}

RecordParser::~RecordParser() { csv_free(&parser_); }

std::string RecordParser::Respelled(std::string_view text) {
  std::string respelled;
  for (const char c : text) {
    if (delimiter_ == ' ') {
      respelled += c == '\t' ? ' ' : c;
    } else if (std::exchange(holds_colon_, false)) {
      respelled += c == ':' ? std::string{kTwoColons} : std::string{':', c};
    } else if (c == ':') {
      holds_colon_ = true;
    } else {
      respelled += c;
    }
  }
  return respelled;
}

void RecordParser::Feed(std::string_view text) {
  std::string respelled;
  if (delimiter_ == kTwoColons || (delimiter_ == ' ' && text.find('\t') != text.npos))
    text = respelled = Respelled(text);
  // libcsv does not say whether a cell was quoted, so it is stopped at each line that has a #
  // first.
  size_t parsed = 0;
  for (size_t hash = text.find('#'); hash != text.npos; hash = text.find('#', hash + 1)) {
    const char before = hash == 0 ? last_fed_ : text[hash - 1];
    if (before != '\n' && before != '\r') continue;
    Parse(text.substr(parsed, hash - parsed));
    parsed = hash;
    open_.hashed |= open_.ends.empty() && parser_.entry_pos == 0;
  }
  Parse(text.substr(parsed));
  if (!text.empty()) last_fed_ = text.back();
}

void RecordParser::Parse(std::string_view text) {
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
  if (holds_colon_) Parse(":");
  csv_set_opts(&parser_, CSV_STRICT | CSV_STRICT_FINI);
  if (csv_fini(&parser_, OnCell, OnLineEnd, this) != 0) {
    Reject("line {}, column {}: the quote is never closed", line_, open_.size() + 1);
  }
}

void RecordParser::OnCell(void* text, size_t size, void* self) {
  RecordParser& parser = *static_cast<RecordParser*>(self);
  std::string_view cell(static_cast<const char*>(text), size);
  const auto is_plain = [](uint8_t c) { return c > ' ' && c < 0x80; };
  if (size != 0 && !(is_plain(cell.front()) && is_plain(cell.back()))) cell = Trimmed(cell);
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
  parser.open_.hashed = false;
  parser.open_bytes_ = 0;
}

}  // namespace rbm
