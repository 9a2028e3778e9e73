#pragma once

#include <fmt/format.h>

#include <map>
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

// An error's cause in a form that programs can go by. Messages word a remedy in plain terms, and
// each client adds its own name for it by the reason. docs/api.md lists the reasons.
struct ErrorInfo {
  std::string reason{};
  std::map<std::string, std::string> metadata{};
};

// The one exception that the project throws. Its message is for users and names the cause.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, ErrorInfo info = {})
      : std::runtime_error(message), kind_(kind), info_(std::move(info)) {}
  ErrorKind kind() const { return kind_; }
  const ErrorInfo& info() const { return info_; }

 private:
  ErrorKind kind_;
  ErrorInfo info_;
};

template <typename... Args>
[[noreturn]] void Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void FailWith(ErrorInfo info, ErrorKind kind, fmt::format_string<Args...> format,
                           Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...), std::move(info));
}

// These two are for bad input.
template <typename... Args>
[[noreturn]] void Reject(fmt::format_string<Args...> format, Args&&... args) {
  Fail(ErrorKind::kInvalidArgument, format, std::forward<Args>(args)...);
}

template <typename... Args>
[[noreturn]] void RejectWith(ErrorInfo info, fmt::format_string<Args...> format, Args&&... args) {
  FailWith(std::move(info), ErrorKind::kInvalidArgument, format, std::forward<Args>(args)...);
}

// Runs `action`, and puts "<context>: " before the message of any error from it.
template <typename Action>
decltype(auto) WithContext(std::string_view context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    FailWith(error.info(), error.kind(), "{}: {}", context, error.what());
  }
}

// In a catch block: whatever was thrown, as an Error.
Error CurrentError();

// Reports `errno` as "cannot <action> <path>: <reason>".
[[noreturn]] void FailWithErrno(std::string_view action, std::string_view path);

// A user's text, made fit for a message: quoted, short, and printable UTF-8 on one line.
std::string Quote(std::string_view text);

}  // namespace rbm
