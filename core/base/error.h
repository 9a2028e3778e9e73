#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace rbm {

enum class ErrorKind {
  kInvalidArgument,
  kNotFound,
  kAlreadyExists,
  kFailedPrecondition,
  kResourceExhausted,
  // Exhausted for now only.
  kBusy,
  kCancelled,
  kDataLoss,
  kUnavailable,
  kUnauthenticated,
  kPermissionDenied,
  kInternal,
};

// The one exception that the project throws. Its message is for users and names the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void Reject(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorKind::kInvalidArgument, fmt::format(format, std::forward<Args>(args)...));
}

// Runs `action`, and puts "<context>: " before the message of any error from it.
template <typename Action>
decltype(auto) WithContext(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    Fail(error.kind(), "{}: {}", context, error.what());
  }
}

// In a catch block: whatever was thrown, as an Error.
Error CurrentError();

// Reports `errno` as "cannot <action> <path>: <reason>".
[[noreturn]] void FailWithErrno(std::string_view action, std::string_view path);

// A user's text, made fit for a message: quoted, short, and printable UTF-8 on one line.
std::string Quote(std::string_view text);

}  // namespace rbm
