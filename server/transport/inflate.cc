#include "server/transport/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>

#include "core/base/error.h"

namespace rbm::server {

void Inflate(std::string_view packed, const std::function<void(std::string_view)>& take) {
  constexpr int kEitherHeader = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owned(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  std::array<char, 32 << 10> piece;
  for (int state = Z_OK; state != Z_STREAM_END || stream.avail_in != 0;) {
    // gzip's members may follow one another.
    if (state == Z_STREAM_END) inflateReset(&stream);
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    state = inflate(&stream, Z_NO_FLUSH);
    if (state != Z_OK && state != Z_STREAM_END)
      Reject("the compressed body is damaged: {}", stream.msg ? stream.msg : "it ends too soon");
    take({piece.data(), piece.size() - stream.avail_out});
  }
}

}  // namespace rbm::server
