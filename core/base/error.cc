#include "core/base/error.h"

#include <cerrno>
#include <system_error>

namespace rbm {

void FailWithErrno(std::string_view action, std::string_view path) {
  const int code = errno;
  const bool exhausted = code == ENOSPC || code == EDQUOT || code == EFBIG || code == ENOMEM;
  Fail(exhausted ? ErrorKind::kResourceExhausted : ErrorKind::kInternal, "cannot {} {}: {}", action,
       path, std::generic_category().message(code));
}

std::string Quote(std::string_view text) {
  // gRPC replaces a status of several kilobytes with an unrelated error.
  constexpr size_t kLongest = 70;
  std::string quoted = "'";
  for (const char c : text.substr(0, kLongest)) {
    if (c >= ' ' && c <= '~') {
      quoted += c;
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return quoted + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace rbm
