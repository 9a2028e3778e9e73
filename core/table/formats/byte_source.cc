#include "core/table/formats/byte_source.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/base/error.h"

namespace rbm {
namespace {

constexpr size_t kPieceBytes = 256 << 10;

[[noreturn]] void RejectWithErrno() { Reject("{}", std::generic_category().message(errno)); }

File OpenForReading(const std::string& path) {
  if (path == kStandardStream) return File::StandardInput();
  if (access(path.c_str(), R_OK) != 0) RejectWithErrno();
  return {path, O_RDONLY};
}

std::shared_ptr<z_stream> StartGzip() {
  constexpr int kGzipOnly = 16;
  std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* ended) {
    inflateEnd(ended);
    delete ended;
  });
  if (inflateInit2(stream.get(), kGzipOnly + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  return stream;
}

}  // namespace

ByteSource::ByteSource(const std::string& path)
    : file_(OpenForReading(path)),
      size_(lseek(file_.descriptor(), 0, SEEK_CUR) == 0 ? file_.Size() : 0) {
  Start();
}

void ByteSource::Start() {
  if (Peek(2) != "\x1f\x8b") return;
  gzip_ = StartGzip();
  zipped_ = std::exchange(buffer_, {});
}

bool ByteSource::Fetch(std::string& buffer) {
  const size_t held = buffer.size();
  buffer.resize(held + kPieceBytes);
  const ssize_t got = TEMP_FAILURE_RETRY(read(file_.descriptor(), &buffer[held], kPieceBytes));
  if (got < 0) RejectWithErrno();
  buffer.resize(held + got);
  offset_ += got;
  return got != 0;
}

// A gzip file is a row of members, and may be padded with zeros. zlib's gzread() would take a
// member whose header is damaged for such padding, and end early without a word.
bool ByteSource::Inflate() {
  if (zipped_.empty() && !Fetch(zipped_)) {
    if (inside_member_) Reject("the gzip data is cut short; copy the file again");
    return false;
  }
  if (!inside_member_) zipped_.erase(0, zipped_.find_first_not_of('\0'));
  if (zipped_.empty()) return true;
  const size_t held = buffer_.size();
  buffer_.resize(held + kPieceBytes);
  gzip_->next_in = reinterpret_cast<Bytef*>(zipped_.data());
  gzip_->avail_in = zipped_.size();
  gzip_->next_out = reinterpret_cast<Bytef*>(&buffer_[held]);
  gzip_->avail_out = kPieceBytes;
  const int code = inflate(gzip_.get(), Z_NO_FLUSH);
  if (code != Z_OK && code != Z_STREAM_END) Reject("the gzip data is damaged; copy the file again");
  buffer_.resize(buffer_.size() - gzip_->avail_out);
  zipped_.erase(0, zipped_.size() - gzip_->avail_in);
  inside_member_ = code == Z_OK;
  if (!inside_member_) inflateReset(gzip_.get());
  return true;
}

std::string_view ByteSource::Peek(size_t count) {
  if (buffer_.size() - consumed_ < count) buffer_.erase(0, std::exchange(consumed_, 0));
  while (buffer_.size() - consumed_ < count && (gzip_ ? Inflate() : Fetch(buffer_))) {
  }
  return std::string_view(buffer_).substr(consumed_, count);
}

std::string_view ByteSource::Read(size_t count) {
  const std::string_view bytes = Peek(count);
  consumed_ += bytes.size();
  return bytes;
}

std::string_view ByteSource::Map(size_t count) {
  if (!gzip_ && size_ != 0) {
    const size_t first = offset_ - (buffer_.size() - consumed_);
    const std::string_view bytes = mapped_.emplace(file_).bytes().substr(first, count);
    consumed_ = buffer_.size();
    offset_ = lseek(file_.descriptor(), static_cast<off_t>(first + bytes.size()), SEEK_SET);
    return bytes;
  }
  return mapped_.emplace(CopyOfNext(count)).bytes();
}

File ByteSource::CopyOfNext(size_t count) {
  File copy = File::Scratch();
  for (std::string_view piece; !(piece = Read(std::min(count, kPieceBytes))).empty();) {
    copy.Write(piece);
    count -= piece.size();
  }
  return copy;
}

void ByteSource::PrepareToRewind() {
  if (size_ != 0) return;
  file_ = CopyOfNext(SIZE_MAX);
  size_ = file_.Size();
  Rewind();
}

void ByteSource::Rewind() {
  if (lseek(file_.descriptor(), 0, SEEK_SET) != 0) RejectWithErrno();
  offset_ = consumed_ = 0;
  buffer_.clear();
  gzip_.reset();
  inside_member_ = false;
  Start();
}

}  // namespace rbm
