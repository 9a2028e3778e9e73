#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/file.h"

struct z_stream_s;

namespace rbm {

// In place of a path, it stands for the standard input or output.
inline constexpr std::string_view kStandardStream = "-";

// A file's bytes from start to end, unzipped if it is gzipped. Pipes work too.
class ByteSource {
 public:
  explicit ByteSource(const std::string& path);

  // The next `count` bytes, or fewer at the end of the file. Valid until the next call.
  std::string_view Peek(size_t count);
  std::string_view Read(size_t count);
  // The same in any order, without holding them in memory. Valid as long as the source is.
  std::string_view Map(size_t count);

  // For a reader that needs several passes: call the first before any bytes are read, and the
  // second between the passes. A pipe is copied to a temporary file.
  void PrepareToRewind();
  void Rewind();

  // The share of the file that has been read, or 0 if its size is not known.
  double Progress() const { return size_ == 0 ? 0 : static_cast<double>(offset_) / size_; }

 private:
  // Both add to their buffer, and return false at the end of the file.
  bool Fetch(std::string& buffer);
  bool Inflate();
  void Start();
  File CopyOfNext(size_t count);

  File file_;
  // Zero unless it is a regular file that is read from its start.
  uint64_t size_;
  uint64_t offset_ = 0;
  std::string buffer_;
  size_t consumed_ = 0;
  std::optional<MappedFile> mapped_;

  // Null unless the file is gzipped.
  std::shared_ptr<z_stream_s> gzip_;
  std::string zipped_;
  bool inside_member_ = false;
};

}  // namespace rbm
