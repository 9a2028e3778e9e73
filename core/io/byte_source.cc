#include "core/io/byte_source.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "core/base/error.h"

namespace rbm {
namespace {

constexpr size_t kPieceBytes = 256 << 10;

[[noreturn]] void RejectWithErrno() { Reject("{}", std::generic_category().message(errno)); }

}  // namespace

ByteSource::ByteSource(const std::string& path) : file_(gzopen(path.c_str(), "rbe"), gzclose) {
  if (!file_) RejectWithErrno();
  gzbuffer(file_.get(), kPieceBytes);
  std::error_code unknown;
  const uint64_t size = std::filesystem::file_size(path, unknown);
  size_ = unknown ? 0 : size;
}

std::string_view ByteSource::Peek(size_t count) {
  if (buffer_.size() - consumed_ < count) buffer_.erase(0, std::exchange(consumed_, 0));
  while (buffer_.size() - consumed_ < count) {
    const size_t held = buffer_.size();
    buffer_.resize(held + kPieceBytes);
    const int got = gzread(file_.get(), &buffer_[held], kPieceBytes);
    buffer_.resize(held + std::max(got, 0));
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) RejectWithErrno();
    if (code == Z_BUF_ERROR) Reject("the gzip data is cut short; copy the file again");
    if (code != Z_OK) Reject("the gzip data is damaged; copy the file again");
    if (got == 0) break;
  }
  return std::string_view(buffer_).substr(consumed_, count);
}

std::string_view ByteSource::Read(size_t count) {
  const std::string_view bytes = Peek(count);
  consumed_ += bytes.size();
  return bytes;
}

double ByteSource::Progress() const {
  return size_ == 0 ? 0 : static_cast<double>(gzoffset(file_.get())) / size_;
}

}  // namespace rbm
