#include "core/base/error.h"

#include <fmt/format.h>

#include <cerrno>
#include <system_error>

namespace rbm {

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::kResourceExhausted, "out of memory"};
  } catch (const std::exception& error) {
    return {ErrorKind::kInternal, error.what()};
  }
}

void FailWithErrno(std::string_view action, std::string_view path) {
  const int code = errno;
  const bool exhausted = code == ENOSPC || code == EDQUOT || code == EFBIG || code == ENOMEM ||
                         code == EMFILE || code == ENFILE;
  Fail(exhausted ? ErrorKind::kResourceExhausted : ErrorKind::kInternal, "cannot {} {}: {}", action,
       path, std::generic_category().message(code));
}

std::string Quote(std::string_view text) {
  // gRPC replaces a status of several kilobytes with an unrelated error.
  constexpr size_t kLongest = 70;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace rbm
