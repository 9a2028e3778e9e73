#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace rbm {

// A file's bytes from start to end, unzipped if it is gzipped. Pipes work too.
class ByteSource {
 public:
  explicit ByteSource(const std::string& path);

  // The next `count` bytes, or fewer at the end of the file. Valid until the next call.
  std::string_view Peek(size_t count);
  std::string_view Read(size_t count);

  // The share of the file that has been read, or 0 if its size is not known.
  double Progress() const;

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  uint64_t size_ = 0;
  std::string buffer_;
  size_t consumed_ = 0;
};

}  // namespace rbm
