#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "core/base/error.h"
#include "core/table/formats/text_source.h"

namespace rbm {

inline constexpr size_t kMaxLineBytes = size_t{32} << 20;

// The lines of a borrowed source, ended by LF, CRLF or CR.
class LineSource {
 public:
  LineSource(ByteSource& bytes, std::string encoding) : text_(bytes, std::move(encoding)) {}

  // Of the latest line, from 1.
  size_t number() const { return number_; }

  // Valid until the next call.
  std::optional<std::string_view> Next() {
    line_.clear();
    while (true) {
      if (piece_.empty()) piece_ = text_.Read();
      if (piece_.empty() && line_.empty()) return std::nullopt;
      if (piece_.empty()) break;
      if (std::exchange(after_return_, false) && piece_[0] == '\n') piece_.remove_prefix(1);
      const auto end = std::ranges::find_if(piece_, [](char c) { return c == '\n' || c == '\r'; });
      line_.append(piece_.begin(), end);
      if (line_.size() > kMaxLineBytes)
        Reject("line {} is past the limit of {} MiB", number_ + 1, kMaxLineBytes >> 20);
      const bool ended = end != piece_.end();
      after_return_ = ended && *end == '\r';
      piece_ = {ended ? end + 1 : end, piece_.end()};
      if (ended) break;
    }
    ++number_;
    return line_;
  }

 private:
  TextSource text_;
  std::string_view piece_;
  std::string line_;
  size_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace rbm
