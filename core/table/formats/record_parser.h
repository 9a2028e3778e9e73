#pragma once

#include <csv.h>

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace rbm {

// One row of delimited text, its cells unquoted and trimmed.
struct Record {
  size_t size() const { return ends.size(); }
  std::string_view operator[](size_t cell) const {
    const size_t begin = cell == 0 ? 0 : ends[cell - 1];
    return std::string_view(text).substr(begin, ends[cell] - begin);
  }

  // Where it begins, from 1.
  size_t line = 1;
  std::string text{};
  std::vector<uint32_t> ends{};
  // It begins with a # that is not in quotes, and so may be a comment.
  bool hashed = false;
};

// As a delimiter, it stands for two colons.
inline constexpr char kTwoColons = '\x1f';

// Cuts text into records. Rows without any text are left out, and a space as the delimiter stands
// for any run of spaces and tabs.
class RecordParser {
 public:
  explicit RecordParser(char delimiter);
  RecordParser(const RecordParser&) = delete;
  RecordParser& operator=(const RecordParser&) = delete;
  ~RecordParser();

  void Feed(std::string_view text);
  // At the end of the text. Throws if a quote is still open.
  void Finish();

  // Those that are complete, for the caller to take.
  std::deque<Record>& records() { return records_; }

 private:
  // With a single character for each delimiter.
  std::string Respelled(std::string_view text);
  void Parse(std::string_view text);
  static void OnCell(void* text, size_t size, void* self);
  static void OnLineEnd(int terminator, void* self);

  csv_parser parser_{};
  char delimiter_;
  std::deque<Record> records_;
  Record open_;
  size_t open_bytes_ = 0;
  size_t line_ = 1;
  bool after_return_ = false;
  char last_fed_ = '\n';
  // The text so far ends in a colon that may be the first of two.
  bool holds_colon_ = false;
};

}  // namespace rbm
