#pragma once

#include <iconv.h>

#include <string>

#include "core/table/formats/byte_source.h"

namespace rbm {

// A borrowed source's bytes as UTF-8, without a byte-order mark.
class TextSource {
 public:
  TextSource(ByteSource& bytes, std::string encoding);
  TextSource(const TextSource&) = delete;
  TextSource& operator=(const TextSource&) = delete;
  ~TextSource();

  // The next piece, and an empty one at the end. Valid until the next call.
  std::string_view Read();

 private:
  std::string_view Convert();

  ByteSource& bytes_;
  std::string encoding_;
  iconv_t converter_;
  std::string text_;
  size_t lines_ = 0;
  bool at_start_ = true;
  bool ended_ = false;
};

}  // namespace rbm
