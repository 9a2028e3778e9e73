#include "core/table/formats/text_source.h"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <utility>

#include "core/base/error.h"

namespace rbm {

TextSource::TextSource(ByteSource& bytes, std::string encoding)
    : bytes_(bytes),
      encoding_(std::move(encoding)),
      converter_(iconv_open("UTF-8", encoding_.c_str())) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) {
    Reject("the encoding {} is not known; `iconv --list` has the names", Quote(encoding_));
  }
}

TextSource::~TextSource() { iconv_close(converter_); }

std::string_view TextSource::Read() {
  std::string_view text;
  // Some encodings hold a letter back until they know that no accent follows.
  while (text.empty() && !ended_) text = Convert();
  return text;
}

std::string_view TextSource::Convert() {
  constexpr size_t kPieceBytes = 64 << 10;
  const std::string_view piece = bytes_.Peek(kPieceBytes);
  ended_ = piece.empty();
  text_.resize(4 * kPieceBytes);
  char* in = const_cast<char*>(piece.data());
  char* out = text_.data();
  size_t in_left = piece.size();
  size_t out_left = text_.size();
  // Without input, iconv gives up what it holds.
  const bool stopped =
      iconv(converter_, ended_ ? nullptr : &in, &in_left, &out, &out_left) == SIZE_MAX;
  // A character that straddles two pieces waits for the next.
  const bool invalid = stopped && (errno == EILSEQ || in_left == piece.size());
  bytes_.Read(piece.size() - in_left);

  std::string_view text(text_.data(), out);
  const size_t nul = text.find('\0');
  lines_ += std::ranges::count(text.substr(0, nul), '\n');
  if (invalid || nul != text.npos) {
    RejectWith({"ENCODING"},
               "line {} is not {} text; if the file is text, name its encoding, such "
               "as windows-1252 or UTF-16",
               lines_ + 1, encoding_);
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (!text.empty() && std::exchange(at_start_, false) && text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  return text;
}

}  // namespace rbm
